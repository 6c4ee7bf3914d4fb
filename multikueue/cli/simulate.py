"""`multikueue simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from multikueue.cli.client.progress import progress
from multikueue.cli.options import Context, Format, Kubeconfig, Namespace, Output
from multikueue.model.durations import parse_duration
from multikueue.model.errors import Problem

_FLEET, _TRACE, _MODEL = "The fleet", "The trace", "The model"
_LONGEST_DAYS = 365


def _option(panel: str, metavar: str, meaning: str) -> object:
    return typer.Option(metavar=metavar, help=meaning, rich_help_panel=panel)


def simulate(
    setups: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="SETUP",
            help="Folders with the hub's manifests, and a subfolder for each worker's; or Alibaba's"
            " node list. Several are compared. Default: an example with 100 GPUs.",
        ),
    ] = None,
    change: Annotated[
        list[Path] | None,
        _option(_FLEET, "FOLDER", "Also try the first set-up with these manifests laid over it."),
    ] = None,
    shrink: Annotated[float, _option(_FLEET, "N", "Divide every quota by this.")] = 1,
    baselines: Annotated[
        bool,
        typer.Option(
            "--baselines",
            help="Also try fcfs, static, and MultiKueue's all-at-once and incremental.",
            rich_help_panel=_FLEET,
        ),
    ] = False,
    dispatcher: Annotated[
        list[str] | None, _option(_FLEET, "NAME", "Try only these, of hub and the baselines.")
    ] = None,
    trace: Annotated[
        Path | None,
        _option(
            _TRACE,
            "FILE",
            "A CSV of jobs, Alibaba's pod list, or a load in YAML to generate jobs from."
            " Default: the first set-up's load.yaml, or a load that fills 95% of its GPUs.",
        ),
    ] = None,
    history: Annotated[
        str | None, _option(_TRACE, "DURATION", "Replay your hub's jobs of the last, say, 7d.")
    ] = None,
    seeds: Annotated[
        str | None, _option(_TRACE, "N[-M]", "For a load. Several are averaged. Default: 1.")
    ] = None,
    save_trace: Annotated[Path | None, _option(_TRACE, "FILE", "Write the jobs as CSV.")] = None,
    startup: Annotated[str, _option(_MODEL, "DURATION", "From admission to work.")] = "1m",
    shutdown: Annotated[str, _option(_MODEL, "DURATION", "From preemption to free quota.")] = "30s",
    checkpoint: Annotated[str, _option(_MODEL, "DURATION", "Between two, or never.")] = "30m",
    provisioning: Annotated[str, _option(_MODEL, "DURATION", "For nodes on request.")] = "10m",
    output: Output = Format.TEXT,
    plots: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw them in this .png, .svg or .pdf.")
    ] = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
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
    places = setups or [inputs.EXAMPLE]
    fleets = inputs.setups(places, change or [], shrink)
    if history is None:
        traces = inputs.traces(trace, places[0], fleets[0], seeds)
    else:
        traces = [inputs.history(history, seeds, kubeconfig, context, namespace)]
    if save_trace:
        outputs.save(traces, save_trace, trace)
    with progress("Replaying jobs") as advance:
        comparison = compare(traces, fleets, names, assumptions, advance)
    outputs.show(comparison, output)
    draw(comparison)


def _interval(text: str) -> float:
    if not (seconds := _seconds(text, "--checkpoint")):
        raise Problem("--checkpoint must be more than zero, or `never`")
    return seconds


def _seconds(text: str, flag: str) -> float:
    if (seconds := parse_duration(text, flag)) > _LONGEST_DAYS * 86400:
        raise Problem(f"{flag} must be at most {_LONGEST_DAYS}d")
    return float(seconds)
