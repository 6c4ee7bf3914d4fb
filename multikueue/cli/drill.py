"""`multikueue drill`"""

import json
from functools import partial
from pathlib import Path

import click

from multikueue.cli import completion, options
from multikueue.cli.formats import Format
from multikueue.cli.help_pages import command, flag, option
from multikueue.cli.options import PATH
from multikueue.model.errors import Problem

_REPORT = Path("drill-report.json")


@command()
@click.argument(
    "names",
    nargs=-1,
    metavar="[DRILL]...",
    help="Default: every drill.",
    shell_complete=completion.drills,
)
@option(
    "--rounds",
    metavar="N",
    type=click.IntRange(min=1),
    default=1,
    help="Of each, on one fleet. Default: 1.",
)
@option(
    "--report", metavar="FILE", type=PATH, default=_REPORT, show_default=True, help="Gets the JSON."
)
@flag("--list", "listing", help="Only name the drills.")
@option(
    "--evacuate",
    metavar="CLUSTER",
    help="Instead, ask your own hub what losing this worker would mean. Changes nothing.",
    shell_complete=completion.clusters,
)
@options.output
@options.kubeconfig()
@options.context()
def drill(
    names: tuple[str, ...],
    rounds: int,
    report: Path,
    listing: bool,
    evacuate: str | None,
    output: Format,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Break a sandbox under load with real faults, and check the guarantees."""
    if evacuate is not None:
        if names or listing or rounds != 1 or report != _REPORT:
            raise Problem("--evacuate goes with no drill, --rounds, --report or --list")
        from multikueue.cli.client.clusters import evacuation
        from multikueue.cli.client.connection import run
        from multikueue.kube.client import light

        work = partial(evacuation.rehearse, cluster=evacuate, output=output)
        run(kubeconfig, context, None, work, light)
    elif kubeconfig or context:
        raise Problem("--kubeconfig and --context go with --evacuate; drills run in a sandbox")
    elif listing:
        _list_drills(output)
    else:
        _run_in_sandbox(names, rounds, report, output)


def _list_drills(output: Format) -> None:
    from multikueue.cli.client import terminal
    from multikueue.sandbox.drills.run import DRILLS

    rows = [[name, each.__doc__ or ""] for name, each in DRILLS.items()]
    if output is Format.JSON:
        terminal.show_json({"items": [{"name": name, "about": about} for name, about in rows]})
    else:
        terminal.show(terminal.Columns(wrap=True).lines(rows))


def _run_in_sandbox(names: tuple[str, ...], rounds: int, report: Path, output: Format) -> None:
    from multikueue.cli.client import terminal
    from multikueue.cli.running import run_to_exit
    from multikueue.sandbox.drills.run import DRILLS, run_drills

    for name in names:
        if name not in DRILLS:
            raise Problem(f"no drill is named {name!r}; there are {', '.join(DRILLS)}")
    chosen = [*dict.fromkeys(names or DRILLS)]

    async def with_json() -> bool:
        passed = await run_drills(chosen, rounds, report, terminal.note)
        terminal.show_json(json.loads(report.read_bytes()))
        return passed

    as_text = partial(run_drills, chosen, rounds, report, terminal.say)
    run_to_exit(with_json if output is Format.JSON else as_text)
