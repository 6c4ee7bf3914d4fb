"""Its options."""

import math
from pathlib import Path

import click

from multikueue.cli import options
from multikueue.cli.formats import Format
from multikueue.cli.help_pages import command, option
from multikueue.cli.options import PATH


@command()
@option(
    "--jobs",
    metavar="N",
    type=click.IntRange(1, 1_000_000),
    default=200,
    show_default=True,
    help="How many to submit.",
)
@option(
    "--rate",
    metavar="PER_SECOND",
    type=click.FloatRange(min=0),
    default=0,
    help="Default: 0, which submits them in one burst.",
)
@option(
    "--filename",
    "-f",
    "file",
    metavar="FILE",
    type=PATH,
    help="The Job to repeat. Default: one small busybox pod that ends at once.",
)
@option("--queue", metavar="NAME", help="Default: the Job's own, or `default`.")
@option(
    "--timeout",
    metavar="DURATION",
    default="2m",
    show_default=True,
    help="Give up when nothing has happened for so long.",
)
@options.output
@options.namespace
@options.kubeconfig(
    meaning="A hub, or any cluster. With neither this nor --context, it starts a sandbox."
)
@options.context()
def bench(
    jobs: int,
    rate: float,
    file: Path | None,
    queue: str | None,
    timeout: str,
    output: Format,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Run a load of jobs, report throughput and latency by stage, and delete them."""
    from multikueue.cli.bench.load import Load, template_from
    from multikueue.cli.bench.run import run_bench
    from multikueue.model.durations import parse_duration

    if math.isnan(rate):  # which is within every range
        raise click.UsageError("--rate must be a number.")
    load = Load(template_from(file, queue), jobs, rate, parse_duration(timeout, "--timeout"))
    run_bench(load, kubeconfig, context, namespace, output)
