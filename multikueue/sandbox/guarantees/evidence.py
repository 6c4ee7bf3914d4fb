"""What the servers hold at one moment, and what has happened on the workers so far."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

from multikueue.dispatch.remote.copies import run_label
from multikueue.model import labels
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB, POD_OWNER_LABEL
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import Key, Object, dig, key_of, labels_of, parse_time
from multikueue.sandbox.guarantees.quotas import Quotas


@dataclass
class Holdings:
    """One server's jobs and pods."""

    jobs: dict[Key, Object] = field(default_factory=dict)
    pods: dict[Key, Object] = field(default_factory=dict)

    def copy(self) -> Self:
        return type(self)(dict(self.jobs), dict(self.pods))

    def unchanged_since(self, earlier: Self) -> Self:
        """Those that were there then, with the same spec. If live now, they were all along."""

        def kept(now: dict[Key, Object], then: dict[Key, Object]) -> dict[Key, Object]:
            return {k: v for k, v in now.items() if k in then and _spec_id(then[k]) == _spec_id(v)}

        return type(self)(kept(self.jobs, earlier.jobs), kept(self.pods, earlier.pods))


@dataclass
class Scene:
    hub: Holdings
    workers: dict[str, Holdings]


@dataclass
class Copy:
    """One job that the hub made on a worker."""

    uid: str
    cluster: str
    name: str
    origin: str
    """The UID of the hub's job."""
    attempt: int
    runs: int = 0
    succeeded: bool | None = None
    """None until it has finished."""
    generation: int = 0
    suspended: bool = True

    def __str__(self) -> str:
        return f"attempt {self.attempt} on {self.cluster}"


class History:
    def __init__(self) -> None:
        self.acknowledged: dict[str, str] = {}
        """Names by UID."""
        self.deleted: set[str] = set()
        self.copies: dict[str, Copy] = {}
        self.pod_spans: dict[str, set[tuple[float, float]]] = defaultdict(set)
        """By the owning Job's UID: when its containers started and ended, by the kubelet."""
        self.hub_quotas = Quotas()
        self.worker_quotas: dict[str, Quotas] = defaultdict(Quotas)

    def see_job(self, cluster: str, job: Object) -> None:
        meta, marks = job["metadata"], labels_of(job)
        if labels.ORIGIN_UID not in marks:
            return
        kind = kind_of(job)
        new = Copy(
            id_of(job), cluster, name_of(job), marks[labels.ORIGIN_UID], int(marks[labels.ATTEMPT])
        )
        copy = self.copies.setdefault(new.uid, new)
        if meta["generation"] >= copy.generation:  # a watch may lag behind a list
            suspended = kind.is_suspended(job)
            copy.runs += copy.suspended and not suspended
            copy.generation, copy.suspended = meta["generation"], suspended
        if result := kind.result(job):
            copy.succeeded = result.succeeded

    def see_pod(self, pod: Object) -> None:
        for container in dig(pod, "status", "containerStatuses") or ():
            ended = dig(container, "state", "terminated")
            if ended and ended.get("startedAt") and ended.get("finishedAt"):
                span = parse_time(ended["startedAt"]), parse_time(ended["finishedAt"])
                self.pod_spans[owner_of(pod)].add(span)

    def copies_by_origin(self) -> dict[str, list[Copy]]:
        return by_origin(self.copies.values())

    def finished(self) -> list[Copy]:
        return [copy for copy in self.copies.values() if copy.succeeded is not None]

    def runners(self, worker: Holdings) -> Iterator[Copy]:
        """Copies that are free to run, or have a live pod even though they were deleted."""
        uids = {id_of(job) for job in worker.jobs.values() if is_running(job)}
        uids.update(owner_of(pod) for pod in worker.pods.values() if _is_live(pod))
        return (self.copies[uid] for uid in sorted(uids) if uid in self.copies)


def by_origin(copies: Iterable[Copy]) -> dict[str, list[Copy]]:
    grouped = defaultdict(list)
    for copy in copies:
        grouped[copy.origin].append(copy)
    return grouped


def is_running(job: Object) -> bool:
    kind = kind_of(job)
    return not kind.is_suspended(job) and kind.result(job) is None


def kind_of(job: Object) -> JobKind:
    return KINDS.named(job.get("kind", "")) or BATCH_JOB


def id_of(job: Object) -> str:
    """What its pods say of their owner."""
    marks, uid = labels_of(job), str(job["metadata"]["uid"])
    if kind_of(job) is BATCH_JOB or labels.ORIGIN_UID not in marks:
        return uid
    return run_label(marks[labels.ORIGIN_UID], int(marks[labels.ATTEMPT]))


def name_of(obj: Object) -> str:
    return "/".join(key_of(obj))


def owner_of(pod: Object) -> str:
    return labels_of(pod).get(labels.RUN) or labels_of(pod).get(POD_OWNER_LABEL, "")


def _is_live(pod: Object) -> bool:
    """A terminating pod is live too: its containers may still be writing."""
    return dig(pod, "status", "phase") not in ("Succeeded", "Failed")


def _spec_id(obj: Object) -> tuple[str, int | None]:
    return obj["metadata"]["uid"], obj["metadata"].get("generation")
