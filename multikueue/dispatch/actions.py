"""What the dispatcher asks of the world.

The order is part of the meaning: a request may be sent only once every `Save` before it is
committed and leadership is confirmed. `Prepare` alone need not wait, since its copy is inert.
"""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from multikueue.dispatch.jobs.records import JobRecord, Remains
from multikueue.dispatch.remote.copies import CopyPlan
from multikueue.dispatch.remote.pods import Holdup
from multikueue.dispatch.remote.tickets import TicketPlan
from multikueue.model.errors import Problem
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object


@dataclass(frozen=True, slots=True)
class Save:
    kind: JobKind
    key: Key
    record: JobRecord
    status: Object


@dataclass(frozen=True, slots=True)
class Expire:
    """Delete a finished job from the hub, as its TTL asks."""

    kind: JobKind
    key: Key


@dataclass(frozen=True, slots=True)
class Identified:
    """Remember which cluster goes by this name."""

    cluster: str
    cluster_id: str


@dataclass(frozen=True, slots=True)
class Import:
    """Store a job that a restored backup lacks, as one of its copies shows it."""

    kind: JobKind
    job: Object
    record: JobRecord


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """A call to a worker about the object at `key`.

    Each gets one `Reply`, unless the worker is lost first. Requests about one key on one
    worker go out in order, one at a time.
    """

    cluster: str
    key: Key


@dataclass(frozen=True, slots=True, eq=False)
class Creation(Request):
    """It is made from the manifest of the hub's job at `key`."""

    kind: JobKind


@dataclass(frozen=True, slots=True, eq=False)
class Prepare(Creation):
    plan: CopyPlan


@dataclass(frozen=True, slots=True, eq=False)
class Enter(Creation):
    """Create a ticket for the job."""

    plan: TicketPlan


@dataclass(frozen=True, slots=True, eq=False)
class DeleteTicket(Request):
    uid: str


@dataclass(frozen=True, slots=True, eq=False)
class ReadConfigMap(Request):
    """For its digest."""


@dataclass(frozen=True, slots=True, eq=False)
class WriteConfigMap(Request):
    """It is made from the hub's ConfigMap at `key`."""

    hub_id: str
    digest: str
    replaces: tuple[str, str] | None
    """A UID and a version. With none, it only creates."""


@dataclass(frozen=True, slots=True, eq=False)
class DeleteConfigMap(Request):
    uid: str
    version: str


@dataclass(frozen=True, slots=True, eq=False)
class AboutCopy(Request):
    kind: JobKind
    uid: str


@dataclass(frozen=True, slots=True, eq=False)
class Start(AboutCopy):
    queue: str
    ticket: str | None
    release: Object | None = None
    """More for the patch to do."""


@dataclass(frozen=True, slots=True, eq=False)
class KeepEnded(AboutCopy):
    """Put a finalizer on the pods of a group that have ended."""

    pods: tuple[tuple[str, str], ...]
    """The name and the UID of each."""


@dataclass(frozen=True, slots=True, eq=False)
class ReleaseEnded(AboutCopy):
    """Take it off again."""


@dataclass(frozen=True, slots=True, eq=False)
class Deactivate(AboutCopy):
    """Kueue undoes a plain suspend, so a running copy is stopped through its Workload."""

    workload: str
    workload_uid: str


@dataclass(frozen=True, slots=True, eq=False)
class AboutPods(AboutCopy):
    selector: str


@dataclass(frozen=True, slots=True, eq=False)
class Inspect(AboutPods):
    """Count the copy's live pods, and then read the copy."""


@dataclass(frozen=True, slots=True, eq=False)
class Diagnose(AboutPods):
    """Find out why the copy's pods have not all started."""


@dataclass(frozen=True, slots=True, eq=False)
class Examine(AboutPods):
    """Find out how the copy's pods end. Later requests wait for it only briefly."""

    has_failed: bool


@dataclass(frozen=True, slots=True, eq=False)
class Delete(AboutCopy):
    version: str | None
    pods_first: bool = False
    """The copy then stays, marked for deletion, until all that it owns has gone."""


@dataclass(frozen=True, slots=True, eq=False)
class Discard(Delete):
    """Of a finished copy that has been kept long enough. It holds nothing, so it is not urgent."""


Action = Save | Expire | Identified | Import | Request


class Digested(NamedTuple):
    uid: str
    version: str
    digest: str


class Reply(msgspec.Struct, frozen=True):
    copy: Object | None = None
    live_pods: int = 0
    holdup: Holdup | None = None
    config_map: Digested | None = None
    remains: Remains | None = None
    pods_version: str = ""
    """Of the list in which the `remains` were found."""
    error: Problem | None = None
    sent_at: float = 0.0
