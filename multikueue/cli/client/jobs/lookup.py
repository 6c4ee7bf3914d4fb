"""Asks the hub for the jobs that a command is about."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import TypeVar

import msgspec

from multikueue.cli.client.connection import Hub, not_a_hub
from multikueue.cli.client.jobs.choices import Choice, Name
from multikueue.cli.client.jobs.rows import JobRow, rows_in
from multikueue.cli.client.progress import progress
from multikueue.cli.client.terminal import complain
from multikueue.dispatch.reports.job_reports import JOB_REPORTS, JOB_SUMMARY
from multikueue.kube.client import KubeClient
from multikueue.model.errors import Problem, ignoring
from multikueue.model.objects import Key

T = TypeVar("T")

_AS_TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
_WHOLE = {"includeObject": "Object"}


def no_such_job(hub: Hub, name: Name) -> Problem:
    return Problem(f"no {name} in namespace {hub.namespace}; `multikueue get -A` lists all jobs")


async def chosen_rows(
    hub: Hub, choice: Choice, *, exactly: bool = False
) -> tuple[list[JobRow], bool]:
    """The rows, and whether every name was found. It complains of each that was not.

    With `exactly`, a name that jobs of several kinds have is not found either.
    """
    if not choice.names:
        return await _list_rows(hub.client, choice.namespace(hub), choice.query()), True
    rows, found_all = dict[Key, JobRow](), True
    for name in choice.names:
        found = await _rows_named(hub, name)
        if problem := _why_not_one(hub, name, found) if exactly or not found else None:
            complain(problem)
            found_all = False
        else:
            rows |= {row.key: row for row in found}
    return list(rows.values()), found_all


async def the_job(hub: Hub, argument: str) -> JobRow:
    rows = await _rows_named(hub, name := Name.of(argument))
    if problem := _why_not_one(hub, name, rows):
        raise problem
    return rows[0]


async def find_row(client: KubeClient, key: Key) -> JobRow | None:
    """By its own `key`."""
    with ignoring(404):
        path = JOB_SUMMARY.path(*key)
        return rows_in(await client.request("GET", path, query=_WHOLE, headers=_AS_TABLE))[0]
    return None


async def report_on(hub: Hub, job: JobRow, subresource: str, into: type[T]) -> T:
    path = JOB_REPORTS.path(job.namespace, job.name, subresource)
    return msgspec.convert(await hub.client.get(path, {"kind": job.kind}), into)


def _why_not_one(hub: Hub, name: Name, rows: list[JobRow]) -> Problem | None:
    if len(rows) > 1:
        choices = " or ".join(row.title for row in rows)
        return Problem(f"several jobs are named {name.name}: write {choices}")
    return None if rows else no_such_job(hub, name)


async def _rows_named(hub: Hub, name: Name) -> list[JobRow]:
    rows = await _list_rows(hub.client, hub.namespace, {"fieldSelector": f"job.name={name.name}"})
    return [row for row in rows if name.fits(row)]


async def _list_rows(client: KubeClient, namespace: str, query: Mapping[str, str]) -> list[JobRow]:
    pages = client.pages(JOB_SUMMARY.path(namespace), {**query, **_WHOLE}, headers=_AS_TABLE)
    if "columnDefinitions" not in (first := await anext(pages)):
        raise not_a_hub(client)
    rows = rows_in(first)
    with progress("Listing") if first["metadata"].get("continue") else nullcontext() as measure:
        async for page in pages:
            rows += rows_in(page)
            if measure:
                measure(len(rows))
    return rows
