"""`multikueue simulate`"""

from pathlib import Path
from typing import Any

import click

from multikueue.cli import options
from multikueue.cli.client.progress import progress
from multikueue.cli.formats import Format
from multikueue.cli.help_pages import command, flag, option
from multikueue.cli.options import PATH, Decorator
from multikueue.model.errors import Problem

_FLEET, _TRACE, _MODEL = "The fleet", "The trace", "The model"
_LONGEST_DAYS = 365


def _option(heading: str, usage: str, meaning: str, **more: Any) -> Decorator:
    name, metavar = usage.split()
    return option(name, metavar=metavar, help=meaning, heading=heading, show_default=True, **more)


@command()
@click.argument(
    "setups",
    nargs=-1,
    metavar="[SETUP]...",
    type=PATH,
    help="Folders with the hub's manifests, and a subfolder for each worker's; or Alibaba's"
    " node list. Several are compared. Default: an example with 100 GPUs.",
)
@_option(
    _FLEET,
    "--change FOLDER",
    "Also try the first set-up with these objects and settings in place of its own.",
    multiple=True,
    type=PATH,
)
@_option(_FLEET, "--shrink N", "Divide every quota by this.", default=1.0)
@flag(
    "--baselines",
    help="Also try fcfs, static, and MultiKueue's all-at-once and incremental.",
    heading=_FLEET,
)
@_option(_FLEET, "--dispatcher NAME", "Try only these, of hub and the baselines.", multiple=True)
@_option(
    _TRACE,
    "--trace FILE",
    "A CSV of jobs, Alibaba's pod list, or a load in YAML to generate jobs from."
    " Default: the first set-up's load.yaml, or a load that fills 95% of its GPUs.",
    type=PATH,
)
@_option(_TRACE, "--history DURATION", "Replay your hub's jobs of the last, say, 7d.")
@_option(_TRACE, "--seeds N[-M]", "For a load. Several are averaged. Default: 1.")
@_option(_TRACE, "--save-trace FILE", "Write the jobs as CSV.", type=PATH)
@_option(_MODEL, "--startup DURATION", "From admission to work.", default="1m")
@_option(_MODEL, "--shutdown DURATION", "From preemption to free quota.", default="30s")
@_option(_MODEL, "--checkpoint DURATION", "Between two, or never.", default="30m")
@_option(_MODEL, "--provisioning DURATION", "For nodes on request.", default="10m")
@options.output
@option("--plots", metavar="FILE", type=PATH, help="Draw them in this .png, .svg or .pdf.")
@options.namespace
@options.kubeconfig()
@options.context()
def simulate(
    setups: tuple[Path, ...],
    change: tuple[Path, ...],
    shrink: float,
    baselines: bool,
    dispatcher: tuple[str, ...],
    trace: Path | None,
    history: str | None,
    seeds: str | None,
    save_trace: Path | None,
    startup: str,
    shutdown: str,
    checkpoint: str,
    provisioning: str,
    output: Format,
    plots: Path | None,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Replay a trace over a fleet on virtual time, to try a quota or a cluster first."""
    if trace and history:
        raise Problem("give --trace or --history, not both")
    if baselines and dispatcher:
        raise Problem("give --baselines or --dispatcher, not both")
    if history is None and (namespace or kubeconfig or context):
        raise Problem("-n, --kubeconfig and --context go with --history")
    if not 0.001 <= shrink <= 10**6:
        raise Problem("--shrink must be from 0.001 to 1000000")
    from multikueue.cli.client.terminal import note
    from multikueue.cli.planning import inputs, outputs
    from multikueue.sim.planner.comparison import compare
    from multikueue.sim.planner.ledger import Assumptions

    assumptions = Assumptions(
        _seconds(startup, "--startup"),
        _seconds(shutdown, "--shutdown"),
        None if checkpoint == "never" else _interval(checkpoint),
        _seconds(provisioning, "--provisioning"),
    )
    names, draw = inputs.dispatchers(dispatcher, baselines), outputs.plotter(plots)
    places = setups or (inputs.EXAMPLE,)
    fleets = inputs.setups(places, change, shrink)
    if history is None:
        traces = inputs.traces(trace, (*places, *change), fleets[0], seeds)
    else:
        traces = [inputs.history(history, seeds, kubeconfig, context, namespace)]
    if save_trace:
        outputs.save(traces, save_trace, trace)
    with progress("Replaying jobs") as advance:
        comparison = compare(traces, fleets, names, assumptions, advance)
    if (trace or history) and not setups:
        note("These jobs ran on the example's fleet. For your own, name a folder with its set-up.")
    outputs.show(comparison, output)
    draw(comparison)


def _interval(text: str) -> float:
    if not (seconds := _seconds(text, "--checkpoint")):
        raise Problem("--checkpoint must be more than zero, or `never`")
    return seconds


def _seconds(text: str, flag: str) -> float:
    from multikueue.model.durations import parse_duration

    if (seconds := parse_duration(text, flag)) > _LONGEST_DAYS * 86400:
        raise Problem(f"{flag} must be at most {_LONGEST_DAYS}d")
    return float(seconds)
