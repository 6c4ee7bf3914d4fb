"""A job as the hub sums it up, in one row of a table."""

import msgspec

from multikueue.dispatch.reports.job_reports import summary_name
from multikueue.model.labels import PRIORITY_CLASS
from multikueue.model.objects import Key, Object, labels_of
from multikueue.model.resources import JOB, Resource


class JobRow(msgspec.Struct, frozen=True, rename="camel"):
    namespace: str
    name: str
    kind: str
    api_version: str
    plural: str
    uid: str
    resource_version: str
    state: str
    queue: str
    priority_class: str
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
        return job_resource(self.api_version, self.kind, self.plural)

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


def job_resource(api_version: str, kind: str, plural: str) -> Resource:
    group, _, version = api_version.rpartition("/")
    return Resource(group, version, kind, plural, namespaced=True)


def rows_in(table: Object) -> list[JobRow]:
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
        resource_version=metadata["resourceVersion"],
        state=cells["Status"],
        queue=cells["Queue"],
        priority_class=labels_of(summary).get(PRIORITY_CLASS, ""),
        cluster=cells["Cluster"],
        flavors=cells["Flavors"].split(",") if cells["Flavors"] else [],
        completions=cells["Completions"],
        duration=cells["Duration"],
        age=cells["Age"],
        created=metadata["creationTimestamp"],
        reason=cells["Reason"],
    )
