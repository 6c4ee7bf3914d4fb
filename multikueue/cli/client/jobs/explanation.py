"""`multikueue explain`"""

from collections.abc import Iterator, Sequence

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs import kept_logs
from multikueue.cli.client.jobs.lookup import report_on, the_job
from multikueue.cli.client.terminal import Cell, Columns, Line
from multikueue.cli.formats import Format
from multikueue.dispatch.reports.job_reports import Explanation


async def show(hub: Hub, name: str, output: Format) -> bool:
    job = await the_job(hub, name)
    report = await report_on(hub, job, "explain", Explanation)
    if output is Format.JSON:
        terminal.show_json(report)
    else:
        terminal.show(lines_of(f"{job.namespace}/{job.short_title}", report))
    return True


def lines_of(title: str, report: Explanation) -> Iterator[Line]:
    summary = report.summary
    queue = f", of ClusterQueue {report.cluster_queue}" if report.cluster_queue else ""
    config_maps = report.attempts[-1].config_maps if report.attempts and summary.cluster else {}
    facts: list[tuple[str, Cell]] = [
        ("Job", title),
        ("State", terminal.state(summary.state)),
        ("Reason", summary.reason),
        ("Cluster", summary.cluster),
        ("Flavors", ", ".join(summary.flavors)),
        ("Queue", summary.queue + queue),
        ("Place", f"{report.place} in line" if report.place else ""),
        ("Priority", str(report.priority)),
        ("Requests", ", ".join(f"{x} {resource}" for resource, x in report.requests.items())),
        *(("Limit", limit) for limit in report.limits),
        *(("ConfigMap", f"{name}: {source}") for name, source in config_maps.items()),
    ]
    yield from Columns(wrap=True).lines([((name, "bold"), x) for name, x in facts if x])
    yield from _section(
        ("CLUSTER", "VERDICT", "DETAIL"),
        [(each.cluster, terminal.state(each.verdict), each.message) for each in report.clusters],
    )
    yield from _section(
        ("ATTEMPT", "CLUSTER", "STATE", "DETAIL"),
        [(str(a.number), a.cluster, terminal.state(a.state), a.message) for a in report.attempts],
    )
    for attempt in report.attempts:
        yield from kept_logs.explained(attempt)


def _section(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> list[Line]:
    table = Columns(wrap=True).lines([terminal.headings(*headings), *rows])
    return [terminal.line(), *table] if rows else []
