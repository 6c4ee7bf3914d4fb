"""Keeps the hub's ConfigMaps on the workers whose jobs name them, and on no others.

Like the collector it goes by what a worker holds, so a restart or a late request is made good.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from multikueue.dispatch.actions import (
    DeleteConfigMap,
    ReadConfigMap,
    Reply,
    Request,
    WriteConfigMap,
)
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Source
from multikueue.dispatch.workers.inventory import Held
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Key
from multikueue.model.resources import CONFIG_MAP
from multikueue.model.timers import backoff

_LINGER_SECONDS = 2  # so that jobs which follow one another share a copy
_MOST_CONFLICTS = 4

Then = Callable[[Problem | None], None]


@dataclass(eq=False)
class _Delivery:
    """Of one ConfigMap to one cluster."""

    users: set[Job] = field(default_factory=set)
    waiting: dict[Job, Then] = field(default_factory=dict)


class Deliveries:
    def __init__(self, world: World, *, outdated: Callable[[str], None]) -> None:
        """`outdated` is told of a worker for which the filter would now answer differently."""
        self._world = world
        self._outdated = outdated
        self._wanted: dict[tuple[str, Key], _Delivery] = {}
        self._uses: dict[Job, list[tuple[str, Key]]] = {}

    def hold(self, job: Job, cluster_id: str) -> None:
        for key in _config_maps_of(job):
            self._wanted.setdefault((cluster_id, key), _Delivery()).users.add(job)
            self._uses.setdefault(job, []).append((cluster_id, key))

    def release(self, job: Job) -> None:
        for cluster_id, key in self._uses.pop(job, ()):
            delivery = self._wanted[cluster_id, key]
            delivery.users.remove(job)
            delivery.waiting.pop(job, None)
            if not delivery.users:
                del self._wanted[cluster_id, key]
                if mirror := self._world.federation.mirror_of(cluster_id):
                    self._review_in(_LINGER_SECONDS, mirror, key)

    def once_in_place(self, job: Job, mirror: Mirror, then: Then) -> None:
        """For a job that it holds. `then` gets what is wrong, if anything, but never at once."""
        if unsettled := [key for key in _config_maps_of(job) if not self._is_settled(mirror, key)]:
            for key in unsettled[:1]:
                self._wanted[mirror.cluster_id, key].waiting[job] = then
            for key in unsettled:
                self.review(mirror, key)
        elif reasons := mirror.inventory.why_not(job.key[0], job.ask.constraints.references):
            refuse = partial(then, Problem(reasons[0]))
            self._world.timers.set((job, Deliveries), self._world.now(), refuse)
        else:
            then(None)

    def sources(self, job: Job, mirror: Mirror) -> dict[str, Source]:
        def source(key: Key) -> Source:
            if mirror.inventory.is_ours(key):
                return Source.HUB
            if key in self._world.config_maps:
                return Source.SAME
            is_absent = key not in mirror.inventory.config_maps
            is_shown = mirror.inventory.shows(CONFIG_MAP, key[0])
            return Source.ABSENT if is_absent and is_shown else Source.CLUSTER

        return {key[1]: source(key) for key in _config_maps_of(job)}

    def review_all(self, mirror: Mirror) -> None:
        wanted = (key for cluster_id, key in self._wanted if cluster_id == mirror.cluster_id)
        for key in dict.fromkeys([*mirror.inventory.config_maps, *wanted]):
            self.review(mirror, key)

    def review(self, mirror: Mirror, key: Key, tries: int = 0) -> None:
        """After a change to that ConfigMap, on the worker or at the hub."""
        if self._world.federation.mirror_of(mirror.cluster_id) is not mirror:
            return
        if mirror.inventory.outdates_answers(CONFIG_MAP, key):
            self._outdated(mirror.name)
        if key not in mirror.delivering and (request := self._next_request(mirror, key)):
            self._send(mirror, request, tries)
        elif self._is_settled(mirror, key):
            for job, then in self._take_waiting(mirror, key):
                self.once_in_place(job, mirror, then)

    def _is_settled(self, mirror: Mirror, key: Key) -> bool:
        """Whether a job has nothing more to wait for, be that good or bad."""
        inventory, wanted = mirror.inventory, self._world.config_maps.get(key)
        if wanted is None or not inventory.shows(CONFIG_MAP, key[0]):
            return True
        if (held := inventory.config_maps.get(key)) is None:
            return False
        if inventory.is_ours(key):
            return inventory.digest_of(key) == wanted and mirror.written.get(key) == held.uid
        return bool(held.hub_id or inventory.digest_of(key))

    def _next_request(self, mirror: Mirror, key: Key) -> Request | None:
        inventory, wanted = mirror.inventory, self._world.config_maps.get(key)
        held, found = inventory.config_maps.get(key), inventory.digest_of(key)
        if not inventory.shows(CONFIG_MAP, key[0]):
            return None
        if held and not inventory.is_ours(key):
            is_unread = wanted and not (found or held.hub_id)
            return ReadConfigMap(mirror.name, key) if is_unread else None
        if self._world.restored:
            return None
        if (delivery := self._wanted.get((mirror.cluster_id, key))) is None:
            return DeleteConfigMap(mirror.name, key, held.uid, held.version) if held else None
        if wanted is None:
            return None  # it was deleted on the hub, and the jobs that have it keep it
        if held and not found:
            return ReadConfigMap(mirror.name, key)
        # No new job relies on a version that an earlier connection may have asked to delete.
        if found != wanted or (delivery.waiting and not self._is_settled(mirror, key)):
            replaces = (held.uid, held.version) if held else None
            return WriteConfigMap(mirror.name, key, self._world.hub_id, wanted, replaces)
        return None

    def _send(self, mirror: Mirror, request: Request, tries: int) -> None:
        key, inventory = request.key, mirror.inventory
        mirror.delivering.add(key)
        self._world.timers.cancel((mirror.name, Deliveries, key))
        if not isinstance(request, ReadConfigMap):
            mirror.written.pop(key, None)
            inventory.digests.pop(key, None)
        before = inventory.config_maps.get(key)
        self._world.send(request, partial(self._replied, mirror, request, before, tries + 1))

    def _replied(
        self, mirror: Mirror, request: Request, before: Held | None, tries: int, reply: Reply
    ) -> None:
        key, inventory, error = request.key, mirror.inventory, reply.error
        mirror.delivering.remove(key)
        if found := reply.config_map:
            inventory.digests[key] = found.version, found.digest
            if isinstance(request, WriteConfigMap):
                mirror.written[key] = found.uid
        is_conflict = isinstance(error, ApiError) and error.code in (404, 409)
        if error and (not is_conflict or tries >= _MOST_CONFLICTS):
            for _, then in self._take_waiting(mirror, key):
                then(Problem(f"it does not take ConfigMap {key[1]}: {error}"))
        if inventory.config_maps.get(key) != before or inventory.digest_of(key):
            self.review(mirror, key, tries)
        else:  # the watch has yet to show what happened, and will end this pause
            self._review_in(backoff(tries, first=0.5, longest=60), mirror, key, tries)

    def _take_waiting(self, mirror: Mirror, key: Key) -> list[tuple[Job, Then]]:
        if (delivery := self._wanted.get((mirror.cluster_id, key))) is None:
            return []
        waiting, delivery.waiting = delivery.waiting, {}
        return list(waiting.items())

    def _review_in(self, seconds: float, mirror: Mirror, key: Key, tries: int = 0) -> None:
        again = partial(self.review, mirror, key, tries)
        self._world.timers.set((mirror.name, Deliveries, key), self._world.now() + seconds, again)


def _config_maps_of(job: Job) -> list[Key]:
    references = job.ask.constraints.references
    return [(job.key[0], each.name) for each in references if each.resource is CONFIG_MAP]
