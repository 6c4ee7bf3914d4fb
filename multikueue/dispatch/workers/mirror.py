"""What one connection to a worker has shown, and what the hub has sent there since."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from multikueue.admission.quota.graph import CONFIGURATION, QuotaGraph
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.priorities import Priority
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred
from multikueue.admission.workloads import holder_of
from multikueue.dispatch.jobs.records import Attempt
from multikueue.dispatch.policy import ClusterSettings
from multikueue.dispatch.workers.domains import holds_domains
from multikueue.dispatch.workers.inventory import Inventory
from multikueue.dispatch.workers.kind_support import KindSupport
from multikueue.dispatch.workers.promptness import Promptness
from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.errors import FieldError
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, annotations_of, key_of, labels_of
from multikueue.model.resources import WORKLOAD
from multikueue.model.workload_states import in_play

MIRRORED = (*CONFIGURATION, WORKLOAD)


class Mirror:
    def __init__(
        self,
        name: str,
        cluster_id: str,
        hub_id: str,
        settings: ClusterSettings,
        config_maps: Mapping[Key, str],
    ) -> None:
        self.name = name
        self.cluster_id = cluster_id
        self.settings = settings
        self.namespaces: frozenset[str] | None = None
        """Those that the worker lets the hub into. None for all."""
        self.graph = QuotaGraph(heeds_topology=True)
        """Its Workloads hold quota by their key, and what is on its way by the sender's token."""
        self.promptness = Promptness()
        self.support = KindSupport()
        self.domains_freed = 0
        """How many Workloads with a topology assignment have let go of it."""
        self._in_domains: set[Key] = set()
        self.inventory = Inventory(hub_id, config_maps)
        self.delivering: set[Key] = set()
        """The ConfigMaps about which a request is out."""
        self.written: dict[Key, str] = {}
        """The UIDs of those that this connection wrote, and has not since asked to delete."""
        self.copies: dict[tuple[JobKind, Key], Object] = {}
        self.tickets: dict[Key, Object] = {}
        self.requests: set[Key] = set()
        """The tickets, sent or seen, for which it may be provisioning nodes."""
        self.deleting: set[str] = set()
        """The UIDs of the copies and tickets that are being collected."""
        self.leaving: set[Key] = set()
        """Workloads that still hold quota for a copy that has ended."""
        self.making_room: dict[Hashable, Sequence[Hashable]] = {}
        """For each job with a claim here, those that were preempted for it."""
        self.has_news = False
        """Whether a job that it had no place for might now have one."""
        self.natives: dict[Key, Counter[int]] = {}
        """How many Workloads of others are in line, by LocalQueue and priority."""
        self._hub_id = hub_id
        self._copy_uids: set[str] = set()
        self._workloads: dict[str, Object] = {}  # by their job's UID
        self._owners: dict[Key, str] = {}
        self._lines: dict[Key, tuple[Key, int]] = {}  # where each of the natives is counted

    def sees(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    def count_ours(self) -> int:
        config_maps = sum(map(self.inventory.is_ours, self.inventory.config_maps))
        return len(self.copies) + len(self.tickets) + config_maps

    def queue_for(self, local_queue: Key) -> Key:
        namespace, name = local_queue
        return namespace, self.settings.queue_names.get(name, name)

    def class_for(self, priority_class: str) -> str:
        return self.settings.priority_class_names.get(priority_class, priority_class)

    def priority_for(self, own_class: str | None, pod_classes: Iterable[str]) -> Priority | Barred:
        own_class = own_class and self.class_for(own_class)
        return self.graph.priorities.resolve(own_class, map(self.class_for, pod_classes))

    def apply_copy(self, kind: JobKind, key: Key, copy: Object | None) -> Object | None:
        """Returns the copy, or the last that was seen of one that is gone."""
        if copy is not None:
            self.copies[kind, key] = copy
            self._copy_uids.add(copy["metadata"]["uid"])
        elif copy := self.copies.pop((kind, key), None):
            self.deleting.discard(copy["metadata"]["uid"])
            self._copy_uids.discard(copy["metadata"]["uid"])
        if copy and (workload := self._workloads.get(copy["metadata"]["uid"])):
            self._count_if_native(key_of(workload), workload)
        return copy

    def apply_workload(self, key: Key, workload: Object | None) -> str | None:
        """Returns the UID of the job that it is for."""
        owner = self._owners.pop(key, None)
        if owner in self._workloads and key_of(self._workloads[owner]) == key:
            del self._workloads[owner]
        if workload and (owner := _job_uid(workload)):
            self._owners[key], self._workloads[owner] = owner, workload
        self._apply_ticket(key, workload)
        try:
            holder = holder_of(key, workload) if workload else None
        except FieldError:
            holder = None
        if holder is None:
            self.leaving.discard(key)
            self.release(key)
        else:
            old = self.graph.holders.get(key)
            self.has_news |= old is not None and old.usage != holder.usage
            self.graph.hold(holder)
        if holder and holds_domains(workload):
            self._in_domains.add(key)
        elif key in self._in_domains:
            self._in_domains.remove(key)
            self.domains_freed += 1
        self._count_if_native(key, workload)
        return owner

    def workload_of(self, attempt: Attempt) -> Object | None:
        if attempt.ticket:
            return self.tickets.get(attempt.ticket)
        return self._workloads.get(attempt.copy_uid)

    def holder_for(self, attempt: Attempt) -> Holder | None:
        workload = self.workload_of(attempt)
        return self.graph.holders.get(key_of(workload)) if workload else None

    def copy_ended(self, copy_uid: str) -> None:
        workload = self._workloads.get(copy_uid)
        if workload and key_of(workload) in self.graph.holders:
            self.leaving.add(key_of(workload))

    def release(self, key: Hashable, *, replaced_by: Holder | None = None) -> None:
        if (old := self.graph.release(key)) is not None:
            self.has_news |= replaced_by is None or replaced_by.usage != old.usage

    def ceased_starting(self, token: Hashable, now: float, *, admitted: bool = False) -> None:
        was_busy = self.promptness.is_busy
        self.promptness.ceased(token, now, admitted=admitted)
        self.has_news |= was_busy and not self.promptness.is_busy

    def has_natives_waiting(self, queue: Queue) -> bool:
        """Whether others' Workloads would take the quota that is freed in this queue's tree."""
        return any(theirs.root is queue.root for theirs, _ in self._natives())

    def has_natives_ahead(self, queue: Queue, priority: int) -> bool:
        return any(theirs is queue and p >= priority for theirs, p in self._natives())

    def _natives(self) -> Iterator[tuple[Queue, int]]:
        for local_queue, priorities in self.natives.items():
            if isinstance(queue := self.graph.route(local_queue), Queue):
                yield queue, max(priorities)

    def _is_ours(self, workload: Key) -> bool:
        return workload in self.tickets or self._owners.get(workload) in self._copy_uids

    def _apply_ticket(self, key: Key, workload: Object | None) -> None:
        if workload and labels_of(workload).get(labels.HUB_ID) == self._hub_id:
            self.tickets[key] = workload
            if labels.PROVISIONS in labels_of(workload) and not is_true(workload, "Admitted"):
                self.requests.add(key)
                return
        elif gone := self.tickets.pop(key, None):
            self.deleting.discard(gone["metadata"]["uid"])
        self.end_request(key)

    def end_request(self, key: Key) -> None:
        self.has_news |= key in self.requests
        self.requests.discard(key)

    def _count_if_native(self, key: Key, workload: Object | None) -> None:
        was, now = self._lines.pop(key, None), None
        if was:
            self.natives[was[0]] -= Counter([was[1]])
            if not self.natives[was[0]]:
                del self.natives[was[0]]
        if workload and not (key in self.graph.holders or self._is_ours(key)) and in_play(workload):
            spec = workload["spec"]
            now = self._lines[key] = (key[0], spec.get("queueName", "")), spec.get("priority", 0)
            self.natives.setdefault(now[0], Counter())[now[1]] += 1
        self.has_news |= was != now


def _job_uid(workload: Object) -> str | None:
    """The hub names a group of pods by its copy's UID, and a group's Workload has that name."""
    if uid := labels_of(workload).get(labels.JOB_UID):
        return uid
    return key_of(workload)[1] if labels.GROUP_WORKLOAD in annotations_of(workload) else None
