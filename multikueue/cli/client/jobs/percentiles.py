"""`multikueue trace` with no job named."""

from collections.abc import Iterable

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs.waterfall import MEANINGS
from multikueue.cli.client.reports import read_report
from multikueue.cli.client.terminal import Cell, Columns, Line
from multikueue.cli.formats import Format
from multikueue.cli.text import duration
from multikueue.dispatch.reports.latency import DISPATCH, WAIT, Latency, StageLatency

_MEANINGS = MEANINGS | {DISPATCH: "from the queue to the start", WAIT: "queue and dispatch"}


async def show(hub: Hub, since: str, output: Format) -> bool:
    namespace = hub.asked_namespace or ""
    latency = await read_report(hub, "latency", Latency, since=since, namespace=namespace)
    if output is Format.JSON:
        terminal.show_json(latency)
    elif latency.stages:
        terminal.show(stage_lines(latency.stages))
    else:
        terminal.note(f"No job was dispatched in the last {since}; --since looks further back.")
    return True


def stage_lines(rows: Iterable[StageLatency], meanings: dict[str, str] = _MEANINGS) -> list[Line]:
    headings = terminal.headings("STAGE", "CLUSTER", "JOBS", "P50", "P90", "P99", "")
    cells = (_cells(row, meanings[row.stage]) for row in rows)
    return Columns(right={2, 3, 4, 5}).lines([headings, *cells])


def _cells(row: StageLatency, meaning: str) -> list[Cell]:
    figures = str(row.count), *map(duration, (row.p50, row.p90, row.p99))
    if row.cluster:
        return ["", row.cluster, *figures, ""]
    return [*((text, "bold") for text in (row.stage, "(all)", *figures)), (meaning, "dim")]
