"""Takes in news of objects, from watches and answers, and tells the parts that it concerns."""

from collections.abc import Callable

from multikueue.agent.core.agenda import COALESCING_SECONDS
from multikueue.agent.core.configuration import FOLLOWED
from multikueue.agent.core.interests import Interest, Interests
from multikueue.agent.core.jobs.outlines import Outlines
from multikueue.agent.core.jobs.pod_groups import QUEUED_POD, PodGroups
from multikueue.agent.core.parts import Parts
from multikueue.agent.core.provisioning.provisioner import MADE, PROVISIONING
from multikueue.agent.core.queue_keeper import KEPT
from multikueue.agent.core.requests import Request
from multikueue.agent.core.topology.keeper import TERRAIN
from multikueue.model import resources
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.objects import Key, Object, uid_of
from multikueue.model.resources import ADMISSION_CHECK, WORKLOAD, Resource

Witness = Callable[[Key, Object | None, Object | None], None]
"""Told once of each version of a Workload, with the one before it."""


class Changes:
    def __init__(self, parts: Parts, witness: Witness) -> None:
        self._parts = parts
        self._caches = parts.caches
        self._cases = parts.cases
        self._witness = witness
        self._pod_groups = PodGroups()
        self._outlines = Outlines(parts.kinds, parts.caches)
        self._edited: dict[Resource, set[Key]] = {}
        self.interests = Interests(
            Interest(PROVISIONING, self._needs_provisioning, self._provisioning_found),
            Interest(TERRAIN, parts.topology.is_needed, parts.topology.found, holds_up=True),
            *([parts.node_keeper.interest] if parts.node_keeper else ()),
        )

    def observe(self, resource: Resource, key: Key, obj: Object | None) -> None:
        """An event of a watch."""
        cache = self._caches[resource]
        old = cache.objects.get(key)
        if cache.watched(key, obj):
            self._changed(resource, key, old)

    def learn(self, request: Request, obj: Object) -> None:
        cache = self._caches[request.resource]
        old = cache.objects.get(request.key)
        if cache.put(request.key, obj):
            self._changed(request.resource, request.key, old)

    def learn_gone(self, request: Request) -> None:
        cache = self._caches[request.resource]
        old = cache.objects.get(request.key)
        if request.target and cache.remove(request.key, uid_of(request.target)):
            self._changed(request.resource, request.key, old)

    def follow_edits(self) -> bool:
        """To the configuration, since the last call. Returns whether there were any."""
        edited, self._edited = self._edited, {}
        if not edited:
            return False
        self.interests.review()
        self._cases.queues_changed()
        if resources.WORKLOAD_PRIORITY_CLASS in edited or resources.PRIORITY_CLASS in edited:
            classes = edited.get(resources.WORKLOAD_PRIORITY_CLASS, ())
            self._cases.classes_changed({name for _, name in classes})
        if resources.RUNTIME_CLASS in edited:
            self._cases.rebook(self._cases.all)
        elif namespaces := {namespace for namespace, _ in edited.get(resources.LIMIT_RANGE, ())}:
            self._cases.rebook(key for key in self._cases.all if key[0] in namespaces)
        return True

    def _changed(self, resource: Resource, key: Key, old: Object | None) -> None:
        new = self._caches[resource].objects.get(key)
        if self._parts.node_keeper:
            self._parts.node_keeper.changed(resource, key, old, new)
        self._hand_on(resource, key, old, new)
        if resource in KEPT and _is_edit(old, new):
            self._parts.agenda.mark((resource, key))
        elif resource in KEPT:
            self._parts.agenda.mark_by((resource, key), self._parts.now + COALESCING_SECONDS)
        elif resource in (ADMISSION_CHECK, resources.PROVISIONING_CONFIG):
            self._checks_changed()

    def _hand_on(
        self, resource: Resource, key: Key, old: Object | None, new: Object | None
    ) -> None:
        if resource is WORKLOAD:
            self._cases.workload_changed(key, new)
            self._parts.topology.workload_changed(key)
            self._witness(key, old, new)
        elif kind := self._parts.kinds.get(resource):
            self._cases.job_changed(kind, old, new and self._outlines.added(kind, new))
        elif resource is QUEUED_POD:
            pods = (
                pod if pod and not self._parts.kinds.is_part_of_job(pod) else None
                for pod in (old, new)
            )
            for before, after in self._pod_groups.changed(*pods):
                self._cases.job_changed(POD_GROUP, before, after)
        elif resource in self._parts.kinds.blueprints:
            for kind, job in self._outlines.jobs_that_name(resource, key):
                self._cases.job_changed(kind, job, self._outlines.added(kind, job))
        elif resource in TERRAIN:
            self._parts.topology.changed(resource, key, old)
        elif resource in MADE:
            self._cases.provisioning_changed(
                self._parts.provisioner.made_changed(resource, key, old)
            )
        elif resource in FOLLOWED and self._parts.configuration.apply(resource, key, new):
            self._edited.setdefault(resource, set()).add(key)

    def _needs_provisioning(self) -> bool:
        return bool(self._parts.provisioner.keeper.keys)

    def _provisioning_found(self, obstacle: str | None) -> None:
        keeper = self._parts.provisioner.keeper
        keeper.is_synced, keeper.obstacle = obstacle is None, obstacle
        self._cases.provisioning_changed(self._parts.provisioner.owners)
        self._checks_changed()

    def _checks_changed(self) -> None:
        if keys := self._parts.provisioner.keeper.keys:
            self._cases.checks_changed()
        for key in keys:
            self._parts.agenda.mark((ADMISSION_CHECK, key))


def _is_edit(old: Object | None, new: Object | None) -> bool:
    """Of more than its status."""
    if old is None or new is None:
        return True
    fields = ("uid", "generation", "finalizers", "deletionTimestamp")
    return any(old["metadata"].get(name) != new["metadata"].get(name) for name in fields)
