"""What the dispatcher asks of the world.

The order is part of the meaning: a request may be sent only once every `Save` before it is
committed and leadership is confirmed. `Prepare` alone need not wait, since its copy is inert.
"""

from dataclasses import dataclass

from multikueue.dispatch.copies import CopyPlan
from multikueue.dispatch.records import JobRecord
from multikueue.model.errors import Problem
from multikueue.model.kinds import JobKind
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


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """A call to a worker about the copy at `key`.

    Each gets one `Reply`, unless the worker is lost first. Requests about one key on one
    worker go out in order, one at a time.
    """

    cluster: str
    kind: JobKind
    key: Key


@dataclass(frozen=True, slots=True, eq=False)
class Prepare(Request):
    plan: CopyPlan


@dataclass(frozen=True, slots=True, eq=False)
class Start(Request):
    uid: str
    queue: str


@dataclass(frozen=True, slots=True, eq=False)
class Deactivate(Request):
    """Kueue undoes a plain suspend, so a running copy is stopped through its Workload."""

    workload: str
    workload_uid: str


@dataclass(frozen=True, slots=True, eq=False)
class Inspect(Request):
    """Count the copy's live pods, and then read the copy."""

    uid: str


@dataclass(frozen=True, slots=True, eq=False)
class Delete(Request):
    uid: str
    version: str | None


Action = Save | Expire | Identified | Request


@dataclass(frozen=True, slots=True)
class Reply:
    copy: Object | None = None
    live_pods: int = 0
    error: Problem | None = None
    sent_at: float = 0.0
