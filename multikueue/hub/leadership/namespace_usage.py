"""What each namespace stores, and its limits, so that no team can fill etcd or the hub's memory."""

from collections import Counter
from collections.abc import Callable, Iterator

import msgspec
from prometheus_client import Metric

from multikueue.hub.settings import Limits
from multikueue.model.errors import ApiError
from multikueue.model.kinds.table import Kinds
from multikueue.model.objects import Object, key_of
from multikueue.model.resources import CONFIG_MAP, Resource
from multikueue.store.collection import Change, Entry
from multikueue.telemetry.metrics import Gauges

SMALL_GROWTH_BYTES = 1024
"""Where space is short, an edit may still hold a job or mend a queue."""

_SHARE_OF_ETCD = 4
_BYTES_AROUND_AN_OBJECT = 512  # its key and its place in the indexes, so that tiny ones count too
_ROOM_FOR_SMALL_EDITS = 1.1


class _Progress(msgspec.Struct, rename="camel"):
    finished_at: float | None = None


_progress_decoder = msgspec.json.Decoder(_Progress)


class NamespaceUsage:
    """Of what teams can write: jobs and ConfigMaps. It counts changes as they are staged."""

    def __init__(self, limits: Limits, kinds: Kinds, etcd_quota: Callable[[], int]) -> None:
        self._limits = limits
        self._counted = {*kinds, CONFIG_MAP}
        self._etcd_quota = etcd_quota
        self._bytes = Counter[str]()
        self._unfinished = Counter[str]()
        self.unfinished_jobs = 0

    def changed(self, resource: Resource, change: Change) -> None:
        if change.old:
            self._count(resource, change.old, -1)
        if change.new:
            self._count(resource, change.new, 1)

    def _count(self, resource: Resource, entry: Entry, times: int) -> None:
        if resource not in self._counted:
            return
        namespace = entry.key[0]
        self._bytes[namespace] += times * (
            len(entry.body) + len(entry.record) + _BYTES_AROUND_AN_OBJECT
        )
        if resource is not CONFIG_MAP and not _has_finished(entry):
            self._unfinished[namespace] += times
            self.unfinished_jobs += times
        if not self._bytes[namespace]:
            del self._bytes[namespace], self._unfinished[namespace]

    def check(self, resource: Resource, old: Entry | None, new: Object, size: int) -> None:
        """Refuses as a ResourceQuota would. `size` is that of `new`, encoded."""
        if resource not in self._counted:
            return
        namespace, most = key_of(new)[0], self._limits.waiting_jobs
        if not old and resource is not CONFIG_MAP and self._unfinished[namespace] >= most:
            held = f"{self._unfinished[namespace]} jobs that wait or run, and may have {most}"
            raise _exceeded(resource, new, "waitingJobs", held, "let some finish, or delete some")
        growth = size - len(old.body) if old else size + _BYTES_AROUND_AN_OBJECT
        room = _ROOM_FOR_SMALL_EDITS if old and growth <= SMALL_GROWTH_BYTES else 1
        if growth > 0 and (used := self._bytes[namespace]) + growth > self._most_bytes * room:
            held = f"{_mib(used)} of jobs and ConfigMaps, and may have {_mib(self._most_bytes)}"
            advice = "delete finished jobs, or ConfigMaps"
            raise _exceeded(resource, new, "storage", held, advice)

    def metrics(self) -> Iterator[Metric]:
        gauges, name = Gauges(), "multikueue_namespace_limit_used_ratio"
        meaning = "How much of a limit the namespace has used. At 1 it may create no more."
        for namespace, used in self._bytes.items():
            jobs = self._unfinished[namespace] / self._limits.waiting_jobs
            gauges.set(name, meaning, jobs, namespace=namespace, limit="waitingJobs")
            gauges.set(name, meaning, used / self._most_bytes, namespace=namespace, limit="storage")
        return iter(gauges)

    @property
    def _most_bytes(self) -> int:
        return self._limits.storage or self._etcd_quota() // _SHARE_OF_ETCD


def _has_finished(job: Entry) -> bool:
    return _progress_decoder.decode(job.record).finished_at is not None


def _exceeded(resource: Resource, obj: Object, limit: str, held: str, advice: str) -> ApiError:
    namespace, name = key_of(obj)
    message = (
        f'{resource.name} "{name}" is forbidden: exceeded quota: namespace {namespace} has {held};'
        f" {advice}, or ask an admin to raise the hub's limits.{limit}"
    )
    details = {"name": name, "group": resource.group, "kind": resource.plural}
    return ApiError(403, "Forbidden", message, details)


def _mib(size: int) -> str:
    return f"{size / 2**20:.1f} MiB"
