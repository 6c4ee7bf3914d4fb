"""Job kinds, described as data. The hub and the agent know a kind only through this."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from multikueue.model.objects import Object, dig
from multikueue.model.resources import Resource

Path = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class PodTemplate:
    """One of a job's pod sets, as the job spells it."""

    name: str
    path: Path
    count: int
    min_count: int | None = None


class Result(NamedTuple):
    succeeded: bool
    message: str


class StatusRules(Protocol):
    """How the hub keeps one valid status for a job over all of its copies."""

    def mirrored(
        self, status: Object, copy: Object | None, earlier_failures: int, now: float
    ) -> Object: ...
    def failed(self, status: Object, reason: str, message: str, now: float) -> Object: ...
    def suspended(self, status: Object, holds: bool, now: float) -> Object: ...
    def is_at_rest(self, copy: Object) -> bool: ...


@dataclass(frozen=True, eq=False)
class JobKind:
    resource: Resource
    suspend_path: Path
    pod_templates: Callable[[Object], list[PodTemplate]]
    result: Callable[[Object], Result | None]
    """None until the job has finished."""
    has_active_pods: Callable[[Object], bool]
    pod_owner_label: str
    """The label on its pods that holds the job's UID."""
    hub_only_paths: tuple[Path, ...]
    """What a copy on a worker must not have."""
    generated_pod_labels: tuple[str, ...]
    """What the API server adds to its pod templates, and a Workload leaves out."""
    start_time_path: Path | None
    """A field of its status that freezes its pod templates while it is set."""
    resize: Callable[[Object, str, int], Object]
    """The merge patch that gives the named pod set this many pods."""
    pods_ready: Callable[[Object], bool]
    reclaimable_pods: Callable[[Object], dict[str, int]]
    """By pod set: how many of its pods will not be needed again."""
    status: StatusRules

    def is_suspended(self, job: Object) -> bool:
        return bool(dig(job, *self.suspend_path))

    def workload_name(self, name: str, uid: str) -> str:
        """The name that Kueue gives a job's Workload."""
        kind, group = self.resource.kind, self.resource.group
        digest = hashlib.sha1("\n".join((kind, group, name, uid)).encode(), usedforsecurity=False)
        return f"{kind.lower()}-{name}"[:247] + f"-{digest.hexdigest()[:5]}"
