"""Its options."""

from pathlib import Path
from typing import Annotated

import typer

from multikueue.cli.options import Context, Format, Namespace, Output


def bench(
    jobs: Annotated[
        int, typer.Option(min=1, max=1_000_000, metavar="N", help="How many to submit.")
    ] = 200,
    rate: Annotated[
        float, typer.Option(min=0, metavar="PER_SECOND", help="0 submits them in one burst.")
    ] = 0,
    file: Annotated[
        Path | None,
        typer.Option(
            "--filename",
            "-f",
            metavar="FILE",
            help="The Job to repeat. Default: one small busybox pod that ends at once.",
        ),
    ] = None,
    queue: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the Job's own, or `default`.")
    ] = None,
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="Give up when nothing has happened for so long.")
    ] = "2m",
    output: Output = Format.TEXT,
    namespace: Namespace = None,
    kubeconfig: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A hub, or any cluster. With neither this nor --context, it starts a sandbox.",
            rich_help_panel="Connection",
        ),
    ] = None,
    context: Context = None,
) -> None:
    """Run a load of jobs, report throughput and latency by stage, and delete them."""
    from multikueue.cli.bench.load import Load, template_from
    from multikueue.cli.bench.run import run_bench
    from multikueue.model.durations import parse_duration

    load = Load(template_from(file, queue), jobs, rate, parse_duration(timeout, "--timeout"))
    run_bench(load, kubeconfig, context, namespace, output)
