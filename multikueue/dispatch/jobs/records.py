"""What the hub stores about a job beside its manifest. `docs/architecture.md` has the states."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING

import msgspec

from multikueue.model.objects import Key, Object

if TYPE_CHECKING:  # a small command imports this module, and needs nothing of admission
    from multikueue.admission.quota.tree import Pair, Usage


class State(StrEnum):
    SENT = "Sent"
    RUNNING = "Running"
    STOPPING = "Stopping"
    ENDED = "Ended"


class Cause(StrEnum):
    """Why an attempt is stopping, or has ended."""

    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    WITHDRAWN = "Withdrawn"
    REFUSED = "Refused"
    SUSPENDED = "Suspended"
    PREEMPTED = "Preempted"
    DELETED = "Deleted"
    UNSTARTED = "PodsNotStarted"
    REVOKED = "CapacityRevoked"
    RECYCLED = "Recycled"
    DRAINED = "Drained"
    LOST = "ClusterLost"
    SUPERSEDED = "Superseded"


class Milestone(StrEnum):
    """In order. Each names the stage that it ends."""

    PLACED = "queue"
    RACED = "race"
    PREPARED = "prepare"
    COMMITTED = "commit"
    STARTED = "start"
    ADMITTED = "admit"
    READY = "pods"
    ENDED = "run"


class Source(StrEnum):
    """Whose ConfigMap of some name an attempt started with."""

    HUB = "the hub's"
    SAME = "the cluster's own, which matched the hub's"
    CLUSTER = "the cluster's own"
    ABSENT = "absent, and optional"


class _Stored(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    pass


class Charge(_Stored, frozen=True, kw_only=True):
    """What one pod set takes from the global quota. The maps are by resource."""

    pod_set: str
    pods: int
    flavors: dict[str, str]
    amounts: dict[str, int]
    worker_flavors: dict[str, str]


def usage_of(charges: Iterable[Charge], *, on_worker: bool = False) -> "Usage":
    usage: dict[Pair, int] = {}
    for charge in charges:
        for resource, flavor in (charge.worker_flavors if on_worker else charge.flavors).items():
            pair = flavor, resource
            amount = charge.pods if resource == "pods" else charge.amounts.get(resource, 0)
            usage[pair] = usage.get(pair, 0) + amount
    return usage


class Remains(_Stored, frozen=True, kw_only=True):
    """One container of an attempt that failed or was stopped. It is empty if no pod was left."""

    pod: str = ""
    container: str = ""
    node: str = ""
    exit_code: int | None = None
    reason: str = ""
    is_running: bool = False
    """When it was last seen."""
    restarted: bool = False
    """This is of its run before the last restart."""
    log: str = ""


class Attempt(_Stored, frozen=True, kw_only=True):
    """One copy of a job on one worker. It exists from the commit that allows it to start."""

    number: int
    cluster: str
    cluster_id: str
    """The UID of the worker's `kube-system`: only that cluster's word counts as evidence."""
    copy_uid: str
    held_generation: int
    """Unsuspending changes the spec, so a copy still at this generation has never run."""
    worker_queue: str
    cluster_queue: str
    charges: tuple[Charge, ...]
    queued_at: float
    times: dict[Milestone, float]
    state: State = State.SENT
    cause: Cause | None = None
    message: str = ""
    ticket: Key | None = None
    """The Workload that its copy adopts, if it won a race."""
    node_lifetime: float | None = None
    """In seconds from its admission, if its nodes were provisioned for a limited time."""
    config_maps: dict[str, Source] = {}
    remains: Remains | None = None

    def has_run(self, copy: Object) -> bool:
        return bool(copy["metadata"]["generation"] != self.held_generation)


class JobRecord(_Stored, frozen=True, kw_only=True, gc=False):
    received_at: float
    traceparent: str | None = None
    """Its submitter's, in the W3C's spelling."""
    attempts: tuple[Attempt, ...] = ()
    """The most recent ones, oldest first."""
    active: bool = True
    priority: int | None = None
    """Set on its Workload, over what its priority class says."""
    failed_pods: int = 0
    """In ended attempts. A new copy counts from zero, and a Job's count may not fall."""
    deletions: int = 0
    """How often someone deleted its copy on a worker."""
    failed_starts: int = 0
    direct_only: bool = False
    """A worker found that its copy did not match its ticket."""
    home: str | None = None
    """The cluster that has its volumes or its completed work."""
    restore_note: str = ""
    """How it differed from the backup, until the restored hub is resumed."""
    finished_at: float | None = None

    @property
    def last(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def next_number(self) -> int:
        return self.last.number + 1 if self.last else 1

    @property
    def open(self) -> Attempt | None:
        """The attempt that holds the job's charge, and that may be running."""
        last = self.last
        return last if last and last.state is not State.ENDED else None

    @property
    def shown(self) -> Attempt | None:
        """The attempt that says where the job is: the open one, or the one that finished it."""
        return self.last if self.finished_at else self.open


class ClusterRecord(_Stored, frozen=True, kw_only=True):
    """Stored beside a MultiKueueCluster."""

    cluster_id: str
