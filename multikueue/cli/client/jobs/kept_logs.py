"""What the hub kept of attempts that failed or were stopped, for `explain` and `logs`."""

from collections.abc import Iterator

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs.container_log import for_terminal, print_lines
from multikueue.cli.client.jobs.lookup import report_on, the_job
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.terminal import Line
from multikueue.dispatch.reports.job_reports import AttemptReport, Explanation
from multikueue.model.errors import Problem

_LINES_EXPLAINED = 5


async def show_attempt(hub: Hub, name: str, number: int, tail: int) -> bool:
    job = await the_job(hub, name)
    kept = await _with_logs(hub, job)
    if number not in kept:
        others = f"it has those of {', '.join(map(str, kept))}" if kept else "nor of any other"
        raise Problem(f"the hub has no log of attempt {number} of {job.short_title}; {others}")
    _print(kept[number], tail)
    return True


async def show_latest(hub: Hub, job: JobRow, tail: int) -> bool:
    """Returns whether there is one."""
    if kept := await _with_logs(hub, job):
        terminal.note(f"job {job.short_title} has no pod with a log. It is {job.news}")
        _print(kept[max(kept)], tail)
    return bool(kept)


def explained(attempt: AttemptReport) -> Iterator[Line]:
    if attempt.remains:
        yield from (terminal.line(), terminal.line((_heading(attempt), "bold")))
        for line in _lines(attempt)[-_LINES_EXPLAINED:]:
            yield terminal.line(f"  {for_terminal(line)}")


async def _with_logs(hub: Hub, job: JobRow) -> dict[int, AttemptReport]:
    report = await report_on(hub, job, "explain", Explanation)
    return {each.number: each for each in report.attempts if _lines(each)}


def _print(attempt: AttemptReport, tail: int) -> None:
    terminal.note(f"{_heading(attempt)}. The hub kept the end of its log:")
    lines = _lines(attempt)
    print_lines("", lines if tail < 0 else lines[max(len(lines) - tail, 0) :])


def _lines(attempt: AttemptReport) -> list[bytes]:
    log = attempt.remains.log if attempt.remains else ""
    return log.encode().split(b"\n") if log else []


def _heading(attempt: AttemptReport) -> str:
    remains = attempt.remains
    assert remains
    facts = (
        f"pod {remains.pod}",
        remains.container and f"container {remains.container}",
        remains.node and f"node {remains.node}",
        "" if remains.exit_code is None else f"exit code {remains.exit_code}",
        remains.reason,
    )
    return f"Attempt {attempt.number} on {attempt.cluster}: {', '.join(filter(None, facts))}"
