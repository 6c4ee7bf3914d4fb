"""`multikueue cluster pause`, `resume` and `differences`"""

from multikueue.cli.client import terminal
from multikueue.cli.client.confirmation import confirm
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.reports import read_report
from multikueue.cli.client.terminal import Cell, Columns
from multikueue.cli.formats import Format
from multikueue.cli.text import counted
from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME, Differences

_FLEET = FLEET.path(name=FLEET_NAME)


async def pause(hub: Hub) -> bool:
    await hub.client.patch(_FLEET, {"spec": {"paused": True}})
    terminal.say("fleet paused; running jobs go on, and no other starts or moves")
    return True


async def resume(hub: Hub, yes: bool) -> bool:
    differences, spec = await _read(hub), {"paused": False}
    if differences.restored:
        _show(differences)
        spec["restored"] = False
        await hub.client.patch(_FLEET, {"spec": spec}, {"dryRun": "All"})  # it may be refused
        await confirm("Accept these differences and resume?", yes=yes)
    await hub.client.patch(_FLEET, {"spec": spec})
    terminal.say("fleet resumed")
    return True


async def show_differences(hub: Hub, output: Format) -> bool:
    differences = await _read(hub)
    if output is Format.JSON:
        terminal.show_json(differences)
    elif differences.restored:
        _show(differences)
    else:
        terminal.note("There are none: only a restored hub has them, until it is resumed.")
    return True


async def _read(hub: Hub) -> Differences:
    return await read_report(hub, "differences", Differences)


def _show(differences: Differences) -> None:
    rows: list[list[Cell]] = [
        [job.namespace, job.name, job.cluster, job.message] for job in differences.jobs
    ]
    if rows:
        headings = terminal.headings("NAMESPACE", "NAME", "CLUSTER", "DIFFERENCE")
        terminal.show(Columns(wrap=True).lines([headings, *rows]))
    else:
        terminal.say("No connected worker differs from the backup.")
    if differences.waiting:
        terminal.say(
            f"Resuming queues {counted(differences.waiting, 'waiting job')}. One that ran after"
            " the backup and left no copy on its worker would run again."
        )
    if differences.unseen:
        terminal.say(f"Not connected, and so not compared: {', '.join(differences.unseen)}.")
