"""Jobs as the hub sums them up, and the ways to name some."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple, Self, TypeVar

import msgspec

from multikueue.cli.client.connection import Hub, check_name
from multikueue.cli.client.progress import progress
from multikueue.cli.client.terminal import complain
from multikueue.dispatch.reports.job_reports import JOB_REPORTS, JOB_SUMMARY, summary_name
from multikueue.kube.client import KubeClient
from multikueue.model.errors import Problem, ignoring
from multikueue.model.objects import Key, Object
from multikueue.model.resources import JOB, Resource

T = TypeVar("T")

_AS_TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
_SHORT_NAMES = {"deploy": "deployment", "sts": "statefulset"}
_SHORT_NAMES |= dict.fromkeys(("po", "pod", "pods"), "podgroup")
_WHOLE = {"includeObject": "Object"}


class JobRow(msgspec.Struct, frozen=True, rename="camel"):
    namespace: str
    name: str
    kind: str
    api_version: str
    plural: str
    uid: str
    state: str
    queue: str
    cluster: str
    flavors: list[str]
    completions: str
    duration: str
    age: str
    created: str
    reason: str

    @property
    def key(self) -> Key:
        """Of its summary, so no job of another kind has it."""
        return self.namespace, summary_name(self.kind, self.name)

    @property
    def resource(self) -> Resource:
        group, _, version = self.api_version.rpartition("/")
        return Resource(group, version, self.kind, self.plural, namespaced=True)

    @property
    def title(self) -> str:
        return f"{self.kind.lower()}/{self.name}"

    @property
    def short_title(self) -> str:
        return self.name if self.kind == JOB.kind else self.title

    @property
    def path(self) -> str:
        return self.resource.path(self.namespace, self.name)

    @property
    def is_finished(self) -> bool:
        return self.state in ("Complete", "Failed")

    @property
    def news(self) -> str:
        """Such as `Running on gke`, with the reason if there is one."""
        where = f" on {self.cluster}" if self.cluster else ""
        reason = self.reason.removeprefix(f"cluster {self.cluster}: ")
        return self.state + where + (f": {reason}" if reason else "")


class Name(NamedTuple):
    """NAME, or KIND/NAME with the kind spelled as kubectl takes it."""

    kind: str
    name: str

    @classmethod
    def of(cls, argument: str) -> Self:
        kind, slash, name = argument.rpartition("/")
        if slash and not re.fullmatch(r"[a-z][-a-z0-9.]*", kind.lower()):
            advice = "write NAME or KIND/NAME, with -n for its namespace"
            raise Problem(f"{argument} is not a job: {advice}")
        return cls(kind.lower(), check_name(name, "job"))

    def fits(self, row: JobRow) -> bool:
        kind, _, group = _SHORT_NAMES.get(self.kind, self.kind).partition(".")
        is_in_group = group in (
            "",
            row.resource.group,
            f"{row.resource.version}.{row.resource.group}",
        )
        return self.name == row.name and kind in ("", row.kind.lower(), row.plural) and is_in_group

    def __str__(self) -> str:
        return f"{self.kind or 'job'} {self.name}"


class Choice(NamedTuple):
    """Some jobs by name, or else all that match the selector."""

    names: tuple[Name, ...]
    selector: str
    everywhere: bool

    @classmethod
    def of(cls, names: Sequence[str], selector: str | None, everywhere: bool = False) -> Self:
        if names and (selector or everywhere):
            raise Problem("names do not go with -l or -A: give names, with -n for their namespace")
        if selector and not selector.isascii():  # a URL could lose bytes that are no text
            raise Problem(f"{selector!a} is not a selector: labels have only ASCII characters")
        unique = dict.fromkeys(map(Name.of, names))
        return cls(tuple(unique), (selector or "").strip(), everywhere)

    def covers(self, row: JobRow) -> bool:
        return not self.names or any(name.fits(row) for name in self.names)

    def namespace(self, hub: Hub) -> str:
        return "" if self.everywhere else hub.namespace

    def query(self) -> dict[str, str]:
        return {"labelSelector": self.selector} if self.selector else {}

    def describe(self, hub: Hub) -> str:
        matching = f" that match {self.selector}" if self.selector else ""
        return f"jobs{matching} in " + (
            "any namespace" if self.everywhere else f"namespace {hub.namespace}"
        )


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
        return _rows(await client.request("GET", path, query=_WHOLE, headers=_AS_TABLE))[0]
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
    rows = _rows(first := await anext(pages))
    with progress("Listing") if first["metadata"].get("continue") else nullcontext() as measure:
        async for page in pages:
            rows += _rows(page)
            if measure:
                measure(len(rows))
    return rows


def _rows(table: Object) -> list[JobRow]:
    names = [column["name"] for column in table["columnDefinitions"]]
    return [
        _row(dict(zip(names, row["cells"], strict=True)), row["object"]) for row in table["rows"]
    ]


def _row(cells: dict[str, str], summary: Object) -> JobRow:
    metadata, job = summary["metadata"], summary["job"]
    cells = {name: "" if text == "<none>" else text for name, text in cells.items()}
    return JobRow(
        namespace=metadata["namespace"],
        name=job["name"],
        kind=job["kind"],
        api_version=job["apiVersion"],
        plural=job["plural"],
        uid=metadata["uid"],
        state=cells["Status"],
        queue=cells["Queue"],
        cluster=cells["Cluster"],
        flavors=cells["Flavors"].split(",") if cells["Flavors"] else [],
        completions=cells["Completions"],
        duration=cells["Duration"],
        age=cells["Age"],
        created=metadata["creationTimestamp"],
        reason=cells["Reason"],
    )
