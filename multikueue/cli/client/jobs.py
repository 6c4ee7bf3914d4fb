"""Jobs as the hub sums them up, and the ways to name some."""

from collections.abc import Mapping
from typing import NamedTuple, Self, TypeVar

import msgspec

from multikueue.cli.client.connection import Hub, check_name
from multikueue.cli.client.terminal import complain
from multikueue.dispatch.reports import JOB_REPORTS
from multikueue.kube.client import PAGE_SIZE, KubeClient
from multikueue.model.batch_job import BATCH_JOB
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Key, Object
from multikueue.model.resources import JOB

T = TypeVar("T")

_AS_TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
_KIND_SPELLINGS = ("job", "jobs", "job.batch", "jobs.batch")


class JobRow(msgspec.Struct, frozen=True):
    namespace: str
    name: str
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
        return self.namespace, self.name

    @property
    def path(self) -> str:
        return JOB.path(*self.key)

    @property
    def workload(self) -> str:
        return BATCH_JOB.workload_name(self.name, self.uid)

    @property
    def is_finished(self) -> bool:
        return self.state in ("Complete", "Failed")

    @property
    def news(self) -> str:
        """Such as `Running on gke`, with the reason if there is one."""
        where = f" on {self.cluster}" if self.cluster else ""
        return self.state + where + (f": {self.reason}" if self.reason else "")


class Choice(NamedTuple):
    """Some jobs by name, or else all that match the selector."""

    names: tuple[str, ...]
    selector: str
    everywhere: bool

    @classmethod
    def of(cls, names: list[str] | None, selector: str | None, everywhere: bool = False) -> Self:
        if names and (selector or everywhere):
            raise Problem("names do not go with -l or -A: give names, with -n for their namespace")
        unique = dict.fromkeys(map(job_name, names or ()))
        return cls(tuple(unique), (selector or "").strip(), everywhere)

    def namespace(self, hub: Hub) -> str:
        return "" if self.everywhere else hub.namespace

    def query(self) -> dict[str, str]:
        return {"labelSelector": self.selector} if self.selector else {}

    def describe(self, hub: Hub) -> str:
        matching = f" that match {self.selector}" if self.selector else ""
        return f"jobs{matching} in " + (
            "any namespace" if self.everywhere else f"namespace {hub.namespace}"
        )


def job_name(argument: str) -> str:
    kind, slash, name = argument.rpartition("/")
    if slash and kind.lower() not in _KIND_SPELLINGS:
        raise Problem(f"{argument} is not a job: write NAME or job/NAME, with -n for its namespace")
    return check_name(name, "job")


def no_such_job(key: Key) -> Problem:
    return Problem(f"no job {key[1]} in namespace {key[0]}; `multikueue get -A` lists them all")


async def chosen_rows(hub: Hub, choice: Choice) -> tuple[list[JobRow], bool]:
    """The rows, and whether every name was found. It complains of each that was not."""
    if not choice.names:
        return await _list_rows(hub.client, choice.namespace(hub), choice.query()), True
    rows = []
    for key in ((hub.namespace, name) for name in choice.names):
        if row := await find_row(hub.client, key):
            rows.append(row)
        else:
            complain(no_such_job(key))
    return rows, len(rows) == len(choice.names)


async def find_row(client: KubeClient, key: Key) -> JobRow | None:
    try:
        return _rows(await client.request("GET", JOB.path(*key), headers=_AS_TABLE))[0]
    except ApiError as error:
        if error.code != 404:
            raise
        return None


async def report_on(hub: Hub, name: str, subresource: str, into: type[T]) -> T:
    found = await hub.client.find(JOB_REPORTS.path(hub.namespace, name, subresource))
    if found is None:
        raise no_such_job((hub.namespace, name))
    return msgspec.convert(found, into)


async def _list_rows(client: KubeClient, namespace: str, query: Mapping[str, str]) -> list[JobRow]:
    rows, query = [], {**query, "limit": str(PAGE_SIZE)}
    while True:
        page = await client.request("GET", JOB.path(namespace), query=query, headers=_AS_TABLE)
        rows += _rows(page)
        if not (token := page["metadata"].get("continue")):
            return rows
        query["continue"] = token


def _rows(table: Object) -> list[JobRow]:
    names = [column["name"] for column in table["columnDefinitions"]]
    return [
        _row(dict(zip(names, row["cells"], strict=True)), row["object"]["metadata"])
        for row in table["rows"]
    ]


def _row(cells: dict[str, str], metadata: Object) -> JobRow:
    cells = {name: "" if text == "<none>" else text for name, text in cells.items()}
    return JobRow(
        namespace=metadata["namespace"],
        name=metadata["name"],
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
