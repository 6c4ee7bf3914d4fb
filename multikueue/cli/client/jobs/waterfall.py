"""`multikueue trace`. Bars are to scale, except that a stage which dwarfs the others is cut."""

import time
from collections.abc import Iterator
from itertools import groupby

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs.lookup import report_on, the_job
from multikueue.cli.client.terminal import Cell, Columns, Line
from multikueue.cli.formats import Format
from multikueue.cli.text import duration
from multikueue.dispatch.reports.job_reports import Stage, Trace

MEANINGS = {
    "queue": "waits at the hub",
    "race": "tickets are in line",
    "prepare": "held copy is made",
    "commit": "attempt is stored",
    "start": "copy is released",
    "admit": "worker admits it",
    "pods": "pods get ready",
    "run": "job runs",
}
_STYLES = {"queue": "yellow", "pods": "blue", "run": "green"}
_DISPATCH = ("prepare", "commit", "start", "admit")
_LONGEST_IN_MEDIANS = 6
_SHORTEST_CUT_SECONDS = 0.05
_TEXT_WIDTH = 40
_CUT = "╱╱"  # noqa: RUF001


async def show(hub: Hub, name: str, output: Format) -> bool:
    trace = await report_on(hub, await the_job(hub, name), "trace", Trace)
    if output is Format.JSON:
        terminal.show_json(trace)
    else:
        terminal.show(lines_of(trace, time.time(), terminal.width()))
    return True


def lines_of(trace: Trace, now: float, width: int) -> Iterator[Line]:
    room, has_cuts = min(max(width - _TEXT_WIDTH, 20), 80), False
    for number, group in groupby(trace.stages, lambda stage: stage.attempt):
        stages = list(group)
        seconds = [max(0, (now if s.end is None else s.end) - s.start) for s in stages]
        bars = list(_bars(seconds, room))
        has_cuts |= any(_CUT in bar for bar in bars)
        yield terminal.line((_heading(number, stages), "bold"))
        yield from Columns(right={2}).lines(list(map(_cells, stages, seconds, bars)))
        yield terminal.line()
    if has_cuts:
        yield terminal.line((f"{_CUT} marks a bar that is cut short.", "dim"))
    yield terminal.line((f"Trace ID {trace.trace_id}", "dim"))


def _heading(number: int, stages: list[Stage]) -> str:
    where = f" on {stages[0].cluster}" if stages[0].cluster else ", not placed"
    dispatch = [stage for stage in stages if stage.name in _DISPATCH]
    if dispatch and dispatch[-1] is not stages[-1] and dispatch[-1].end:
        where += f": dispatched and admitted in {duration(dispatch[-1].end - dispatch[0].start)}"
    return f"Attempt {number}{where}"


def _cells(stage: Stage, seconds: float, bar: str) -> list[Cell]:
    meaning = MEANINGS.get(stage.name, "")
    ongoing = "▶" if stage.end is None else ""
    style = _STYLES.get(stage.name, "cyan")
    return [stage.name, (meaning, "dim"), duration(seconds), (bar + ongoing, style)]


def _bars(seconds: list[float], room: int) -> Iterator[str]:
    """Each is indented to where the last one ended, and has at least one column."""
    median = sorted(seconds)[(len(seconds) - 1) // 2]  # `statistics` is slow to import
    longest = max(_LONGEST_IN_MEDIANS * median, _SHORTEST_CUT_SECONDS)
    drawn = [min(each, longest) for each in seconds]
    scale = (room - len(seconds) - 1) / (sum(drawn) or 1)
    indent = 0
    for whole, part in zip(seconds, drawn, strict=True):
        bar = "█" * max(1, round(part * scale))
        if whole > part:
            half = "█" * ((len(bar) - len(_CUT)) // 2)
            bar = (half + _CUT).ljust(len(bar), "█")
        yield " " * indent + bar
        indent += len(bar)
