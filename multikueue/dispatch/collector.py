"""Deletes the hub's own copies that no attempt needs, and finished ones once their time is up.

It goes by what the workers hold and not by a list of chores, so a restart forgets nothing.
"""

from functools import partial

from multikueue.dispatch.actions import Delete, Reply
from multikueue.dispatch.mirror import Mirror
from multikueue.dispatch.timers import backoff
from multikueue.dispatch.world import World
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.kinds import JobKind
from multikueue.model.objects import Key, Object, labels_of


class Collector:
    def __init__(self, world: World) -> None:
        self._world = world

    def review(self, mirror: Mirror, kind: JobKind, key: Key, failures: int = 0) -> None:
        copy, timer = mirror.copies.get((kind, key)), (mirror.name, kind, key)
        self._world.timers.cancel(timer)
        if copy is None or self._world.federation.mirror_of(mirror.cluster_id) is not mirror:
            return
        uid = copy["metadata"]["uid"]
        if uid in mirror.deleting or "deletionTimestamp" in copy["metadata"]:
            return
        due = self._needed_until(mirror, copy)
        if due is None:
            return
        if due > self._world.now():
            self._world.timers.set(timer, due, partial(self.review, mirror, kind, key))
            return
        mirror.deleting.add(uid)
        mirror.copy_ended(uid)
        on_reply = partial(self._deleted, mirror, kind, key, uid, failures + 1)
        self._world.send(Delete(mirror.name, kind, key, uid, None), on_reply)

    def _needed_until(self, mirror: Mirror, copy: Object) -> float | None:
        """None while it is, or may be about to become, its job's open attempt."""
        job = self._world.jobs.get(labels_of(copy).get(labels.ORIGIN_UID, ""))
        if job is None:
            return 0.0
        record, uid = job.record, copy["metadata"]["uid"]
        if record.open is None and job.run and job.run.cluster_id == mirror.cluster_id:
            return None  # the event has overtaken the reply to `Prepare`
        if record.last is None or record.last.copy_uid != uid:
            return 0.0
        if record.open:
            return None
        return record.finished_at + self._world.policy.keep_remote if record.finished_at else 0.0

    def _deleted(
        self, mirror: Mirror, kind: JobKind, key: Key, uid: str, tries: int, reply: Reply
    ) -> None:
        error = reply.error
        if error is None or (isinstance(error, ApiError) and error.code in (404, 409)):
            return  # it is gone, and the watch will say so
        mirror.deleting.discard(uid)
        at = self._world.now() + backoff(tries, first=0.5, longest=60)
        retry = partial(self.review, mirror, kind, key, tries)
        self._world.timers.set((mirror.name, kind, key), at, retry)
