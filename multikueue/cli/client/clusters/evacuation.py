"""What would become of a worker's jobs: before a drain or declare-dead, and as a rehearsal."""

from collections.abc import Iterable

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.fleet.capacity import cluster_in, read_top
from multikueue.cli.client.reports import read_report
from multikueue.cli.client.terminal import Cell, Columns
from multikueue.cli.formats import Format
from multikueue.cli.text import counted
from multikueue.dispatch.reports.fleet_reports import Evacuation, Evacuee


async def read_evacuation(hub: Hub, cluster: str) -> Evacuation:
    return await read_report(hub, "evacuation", Evacuation, cluster=cluster)


async def rehearse(hub: Hub, cluster: str, output: Format) -> bool:
    cluster_in(await read_top(hub), cluster)
    evacuation = await read_evacuation(hub, cluster)
    if output is Format.JSON:
        terminal.show_json(evacuation)
        return True
    jobs = evacuation.jobs
    show_fates(jobs, spare_tied=False)
    fitting = [job for job in jobs if job.destination]
    unaided = sum(job.policy == "Move" for job in fitting)
    terminal.say(
        f"{cluster} holds {counted(len(jobs), 'job')}. If it were lost now, {unaided} would move"
        f" unaided, {len(fitting) - unaided} would move after `cluster declare-dead`, and"
        f" {len(jobs) - len(fitting)} would not fit. Nothing was changed."
    )
    return True


def show_fates(jobs: Iterable[Evacuee], *, spare_tied: bool) -> None:
    rows: list[list[Cell]] = [
        [job.namespace, job.name, job.policy, _fate(job, spare_tied)] for job in jobs
    ]
    if rows:
        headings = terminal.headings("NAMESPACE", "NAME", "IF LOST", "OUTCOME")
        terminal.show(Columns(wrap=True).lines([headings, *rows]))


def _fate(job: Evacuee, spare_tied: bool) -> Cell:
    if job.is_tied_down and spare_tied:
        return "is left to finish: it has volumes or completed work there", "cyan"
    loss = ", without its volumes' data and completed work" if job.is_tied_down else ""
    if job.destination:
        return f"starts again on {job.destination}{loss}", "green"
    return f"waits{loss}: {job.reason or 'no other cluster can take it'}", "yellow"
