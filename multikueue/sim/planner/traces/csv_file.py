"""The planner's own CSV, with a row for each job. `docs/reference/planning.md` has its columns."""

import csv
import math
import re
import reprlib
from datetime import UTC, datetime
from typing import TextIO

from multikueue.dispatch.jobs.ask import names_in
from multikueue.model.durations import parse_duration
from multikueue.model.errors import FieldError, Problem
from multikueue.model.labels import DEFAULT_QUEUE
from multikueue.model.quantity import format_amount, round_up, to_non_negative_nanos
from multikueue.model.selectors import check_label
from multikueue.sim.planner.traces.table import Row, Table, number, text, whole
from multikueue.sim.planner.traces.trace import GPU, Submission, Trace

_REQUIRED = ("submit", "duration", "team")
_OPTIONAL = ("pods", "queue", "priority", "accelerators", "clusters", "node_selector", "limit")
_RESOURCES = {"gpus": GPU, "cpu": "cpu", "memory": "memory"}
_OTHER_RESOURCE = re.compile(r"[^/]+\.[^/]+/[^/]+|ephemeral-storage|hugepages-.*")
_CLOCK = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9])")
_DATE = re.compile(r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]")
_YEAR_FIRST = re.compile(r"\A([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?: +([0-9]{1,2}):)?")
_SPREADSHEET_DATE = re.compile(r"4[0-9]{4}([.,][0-9]+)?")  # days since 1900, from 2009 to 2036
_MOST_PODS = 10**6
_LEAST_MEMORY = 2**20
_LONGEST_LIMIT = 2**31 - 1


def read_jobs(table: Table) -> Trace:
    resources = {
        column: _RESOURCES.get(column, column)
        for column in table.columns
        if column in _RESOURCES or _OTHER_RESOURCE.fullmatch(column)
    }
    needed = _REQUIRED if resources else (*_REQUIRED, "gpus")
    table.require(needed, "a trace starts like submit,duration,team,gpus")
    rows = list(table.rows())
    jobs = [_job(row, resources) for row in rows]
    _check_moments(rows)
    known = {"", *_REQUIRED, *_OPTIONAL, *resources}
    ignored = [column for column in table.columns if column not in known]
    notes = [f"these columns are ignored: {', '.join(ignored)}"] if ignored else []
    if tiny := [job for job in jobs if 0 < job.requests.get("memory", 0) < _LEAST_MEMORY]:
        advice = "a bare number is bytes, so write 16Gi"
        notes.append(f"{tiny[0].place}: memory is under 1Mi, in {len(tiny)} rows in all; {advice}")
    return Trace(str(table.path), jobs, notes)


def write_jobs(trace: Trace, file: TextIO) -> None:
    """So that `read_jobs` gives the same jobs back."""
    columns = {resource: column for column, resource in _RESOURCES.items()}
    resources = dict.fromkeys(resource for job in trace.jobs for resource in job.requests)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow((*_REQUIRED, *(columns.get(each, each) for each in resources), *_OPTIONAL))
    for job in trace.jobs:
        times = (str(seconds).removesuffix(".0") for seconds in (job.at, job.duration))
        amounts = (_quantity(each, job.requests.get(each, 0)) for each in resources)
        selector = (f"{key}={value}" for key, value in job.node_selector.items())
        lists = map(" ".join, (job.accelerators, job.clusters, selector))
        marks = job.pods, job.queue, job.priority_class
        writer.writerow((*times, job.team, *amounts, *marks, *lists, job.limit))


def _job(row: Row, resources: dict[str, str]) -> Submission:
    requests = {name: x for column, name in resources.items() if (x := row.get(column, _amount, 0))}
    if not requests:
        raise Problem(f"{row.place}: the job asks for nothing; give it {' or '.join(resources)}")
    job = Submission(
        place=row.place,
        at=row.need("submit", _moment),
        duration=row.need("duration", _seconds),
        team=row.need("team", text),
        requests=requests,
        pods=row.get("pods", whole, 1),
        queue=row.cells.get("queue", DEFAULT_QUEUE),
        priority_class=row.cells.get("priority", ""),
        accelerators=names_in(row.cells.get("accelerators", "").lower()),
        clusters=names_in(row.cells.get("clusters", "")),
        node_selector=row.get("node_selector", _selector, {}),
        limit=min(math.ceil(row.get("limit", _seconds, 0.0)), _LONGEST_LIMIT) or None,
    )
    if not 1 <= job.pods <= _MOST_PODS:
        raise Problem(f"{row.place}: pods: must be from 1 to {_MOST_PODS:,}")
    return job


def _quantity(resource: str, amount: int) -> str:
    return str(amount) if resource == GPU else format_amount(resource, amount)


def _amount(value: str, column: str) -> int:
    if column == "gpus":
        return whole(value, column)
    return round_up(column, to_non_negative_nanos(value, column))


def _seconds(value: str, column: str) -> float:
    if clock := _CLOCK.fullmatch(value):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return float(((days * 24 + hours) * 60 + minutes) * 60 + seconds)
    if value[-1].isalpha() or ":" in value:
        return float(parse_duration(value.replace(" ", ""), column))
    return number(value, column)


def _is_date(value: str) -> bool:
    return _DATE.match(value) is not None


def _moment(value: str, column: str) -> float:
    try:
        if not _is_date(value):
            return _seconds(value, column)
        moment = datetime.fromisoformat(_YEAR_FIRST.sub(_as_iso, value.removesuffix(" UTC")))
    except (ValueError, FieldError):
        advice = "write dates as 2026-03-31 14:05:00, or give seconds from any origin"
        raise FieldError(column, f"{reprlib.repr(value)} cannot be read: {advice}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _as_iso(date: re.Match[str]) -> str:
    year, month, day, hour = date.groups()
    return f"{year}-{month:0>2}-{day:0>2}" + (f" {hour:0>2}:" if hour else "")


def _check_moments(rows: list[Row]) -> None:
    moments = {row.place: row.cells["submit"] for row in rows}
    for place, moment in moments.items():
        if _is_date(moment) != _is_date(rows[0].cells["submit"]):
            raise Problem(f"{place}: submit: give dates in every row, or in none")
    if rows and all(map(_SPREADSHEET_DATE.fullmatch, moments.values())):
        raise Problem(
            f"{rows[0].place}: submit: {rows[0].cells['submit']} may be a spreadsheet's number for"
            " a date; format the column as dates, or end a number in `s` if these are seconds"
        )


def _selector(value: str, column: str) -> dict[str, str]:
    selector = {}
    for key, equals, wanted in (pair.partition("=") for pair in names_in(value)):
        if not equals:
            raise FieldError(column, f"{reprlib.repr(key)} is not LABEL=VALUE")
        check_label(key, (wanted,), column)
        selector[key] = wanted
    return selector
