"""What the hub and the agent know of a kind of job. They know it only through this."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from multikueue.model.kueue.topology_requests import Ranks
from multikueue.model.objects import Key, Object
from multikueue.model.paths import Fields, Path, find, put
from multikueue.model.resources import Resource


@dataclass(frozen=True, slots=True)
class PodTemplate:
    """One of a job's pod sets."""

    name: str
    path: Path
    """Where the job spells it, or would."""
    template: Object
    count: int
    min_count: int | None = None
    completed: Object | None = None
    """The template with the containers and requests that its operator adds, if that adds any."""
    ranks: Ranks | None = None
    others: Sequence[Object] = ()
    """Pods of its set that are spelled out by themselves. Each may name other objects."""
    final_size: int | None = None
    """While its job's pods are still arriving, how many there will be in all of its pod sets."""

    @property
    def as_run(self) -> Object:
        return self.completed or self.template


Edit = Callable[[str, Object], Object]
"""From a pod set's name and a template of it, a new template."""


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
    def failed_pods(self, status: Object) -> int: ...
    def is_at_rest(self, copy: Object) -> bool: ...


class Blueprints(Protocol):
    """Objects on a worker from which a kind takes its pod sets, as TrainJob does from runtimes."""

    @property
    def resources(self) -> tuple[Resource, ...]: ...

    def named_by(self, job: Object) -> tuple[Resource, Key]: ...

    def outline(self, blueprint: Object) -> str:
        """All of it that bears on admission. A job has pod sets once it carries this."""


@dataclass(frozen=True)
class Gating:
    """For a kind that no worker suspends. Its pods wait behind a gate, and stop by being deleted.

    Its rules take a copy, and that copy's Workload if it has one.
    """

    runs: Callable[[Object, Object | None], bool]
    is_broken: Callable[[Object, Object | None], bool] = lambda *_: False
    """It has lost pods that nothing will replace."""
    release: Callable[[Object, str], Object] = lambda *_: {}
    """What else the merge patch must do that puts a held copy in this queue."""


def _cannot_shrink(job: Object, pod_set: str, count: int) -> Object:
    raise AssertionError("only a pod set with a minimum is admitted in part")


@dataclass(frozen=True, eq=False, kw_only=True)
class JobKind:
    resource: Resource
    suspend_path: Fields
    pod_templates: Callable[[Object], list[PodTemplate]]
    """Raises FieldError."""
    result: Callable[[Object], Result | None]
    """None until the job has finished."""
    has_active_pods: Callable[[Object], bool]
    pods_ready: Callable[[Object], bool]
    status: StatusRules
    check: Callable[[Object], None] = lambda _: None
    """Raises FieldError for a job whose pods no quota could account for."""
    lack: Callable[[Object], str | None] = lambda _: None
    """Why it cannot be queued yet, for a kind that is submitted in parts."""
    reclaimable_pods: Callable[[Object], dict[str, int]] = lambda _: {}
    """By pod set: how many of its pods will not be needed again."""
    resize: Callable[[Object, str, int], Object] = _cannot_shrink
    """The merge patch that gives the named pod set this many pods."""
    rewrite: Callable[[Object, Edit, str], Object] | None = None
    """Does `edited`, for a kind whose templates are not simply at their paths."""
    for_worker: Callable[[Object], Object] = lambda job: job
    """The last change to a copy."""
    blueprints: Blueprints | None = None
    gating: Gating | None = None
    takes_prebuilt: bool = False
    """Whether Kueue lets it name a prebuilt Workload."""
    pod_owner_label: str | None = None
    """For a kind that makes its pods itself: the label on them that holds the job's UID."""
    hub_only_paths: tuple[Fields, ...] = ()
    """What a copy on a worker must not have."""
    generated_pod_labels: tuple[str, ...] = ()
    """What the API server adds to its pod templates, and a Workload leaves out."""
    start_time_path: Fields | None = None
    """A field of its status that freezes its pod templates while it is set."""
    ttl_path: Fields | None = None
    """The seconds after which a finished job is deleted."""
    deadline_path: Fields | None = None
    priority_class_path: Fields | None = None
    """A PriorityClass that goes before those of its pods."""
    autoscaling_path: Fields | None = None
    """A field that lets it outgrow its pod sets."""

    def is_suspended(self, job: Object) -> bool:
        return bool(find(job, self.suspend_path))

    def runs(self, copy: Object, workload: Object | None) -> bool:
        return self.gating.runs(copy, workload) if self.gating else not self.is_suspended(copy)

    def edited(self, job: Object, edit: Edit, editor: str) -> Object:
        """A copy of the job with each template edited. Some kinds record the `editor`."""
        if self.rewrite:
            return self.rewrite(job, edit, editor)
        for each in self.pod_templates(job):
            job = put(job, each.path, edit(each.name, each.template))
        return job

    def pod_classes(self, job: Object, templates: list[PodTemplate]) -> tuple[str, ...]:
        """The PriorityClasses that it names. The first sets its priority."""
        own = find(job, self.priority_class_path) if self.priority_class_path else None
        of_pods = (each.template["spec"].get("priorityClassName") for each in templates)
        return tuple(filter(None, (own, *of_pods)))

    def workload_name(self, name: str, uid: str) -> str:
        return workload_name(self.resource, name, uid)


def workload_name(resource: Resource, name: str, uid: str) -> str:
    """The name that Kueue gives a job's Workload."""
    kind, group = resource.kind, resource.group
    digest = hashlib.sha1("\n".join((kind, group, name, uid)).encode(), usedforsecurity=False)
    return f"{kind.lower()}-{name}"[:247] + f"-{digest.hexdigest()[:5]}"
