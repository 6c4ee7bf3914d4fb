"""Deletes the hub's own copies and tickets that nothing needs, and finished copies in their time.

It goes by what the workers hold and not by a list of chores, so a restart forgets nothing.
"""

from collections.abc import Callable
from functools import partial

from multikueue.dispatch.actions import AboutCopy, Delete, DeleteTicket, Discard, Reply, Request
from multikueue.dispatch.attempts import ended_pods
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, is_terminating, labels_of
from multikueue.model.timers import backoff


class Collector:
    def __init__(self, world: World) -> None:
        self._world = world

    def review_all(self, mirror: Mirror) -> None:
        for kind, key in list(mirror.copies):
            self.review(mirror, kind, key)
        for key in list(mirror.tickets):
            self.review_ticket(mirror, key)

    def review(self, mirror: Mirror, kind: JobKind, key: Key, failures: int = 0) -> None:
        copy, again = mirror.copies.get((kind, key)), partial(self.review, mirror, kind, key)
        self._world.timers.cancel((mirror.name, kind, key))
        if copy is None or not self._can_delete(mirror, copy):
            return
        due, uid = self._needed_until(mirror, copy), copy["metadata"]["uid"]
        if due is not None and due > self._world.now():
            self._world.timers.set((mirror.name, kind, key), due, again)
            if release := ended_pods.release(kind, mirror.name, copy):
                self._send(mirror, release, uid, again, failures)
        elif due is not None:
            mirror.copy_ended(uid)
            removal = Discard if due else Delete
            self._send(mirror, removal(mirror.name, key, kind, uid, None), uid, again, failures)

    def review_ticket(self, mirror: Mirror, key: Key, failures: int = 0) -> None:
        ticket = mirror.tickets.get(key)
        # One that a copy has adopted goes with that copy.
        if not ticket or labels.JOB_UID in labels_of(ticket):
            return
        if not self._can_delete(mirror, ticket):
            return
        job, uid = self.job_of(ticket), ticket["metadata"]["uid"]
        if job is None or key not in job.tickets:
            again = partial(self.review_ticket, mirror, key)
            self._send(mirror, DeleteTicket(mirror.name, key, uid), uid, again, failures)

    def job_of(self, ours: Object) -> Job | None:
        by_label = self._world.jobs.get(labels_of(ours).get(labels.ORIGIN_UID, ""))
        return self._world.by_copy.get(ours["metadata"]["uid"], by_label)

    def _can_delete(self, mirror: Mirror, obj: Object) -> bool:
        return (
            self._world.federation.mirror_of(mirror.cluster_id) is mirror
            and not self._world.restored
            and obj["metadata"]["uid"] not in mirror.deleting
            and not is_terminating(obj)
        )

    def _needed_until(self, mirror: Mirror, copy: Object) -> float | None:
        """0 unless it has its job's result. None while it is, or may become, the open attempt."""
        if (job := self.job_of(copy)) is None:
            return 0.0
        record, uid = job.record, copy["metadata"]["uid"]
        if record.open is None and job.run and job.run.cluster_id == mirror.cluster_id:
            return None  # the event may have overtaken the reply to `Prepare`
        if record.last is None or record.last.copy_uid != uid:
            return 0.0
        if record.open:
            return None
        if (
            not record.finished_at
            or self._world.federation.workers[mirror.name].mode is Mode.REMOVING
        ):
            return 0.0
        return record.finished_at + self._world.policy.keep_remote

    def _send(
        self, mirror: Mirror, request: Request, uid: str, again: Callable[[int], None], tries: int
    ) -> None:
        def replied(reply: Reply) -> None:
            error = reply.error
            is_gone = error is None or (isinstance(error, ApiError) and error.code in (404, 409))
            # A group outlasts its release, and a late `Prepare` may still be adding pods to it.
            may_remain = isinstance(request, AboutCopy) and request.kind is POD_GROUP
            if is_gone and not may_remain:
                return  # it is gone, and the watch will say so
            mirror.deleting.discard(uid)
            at = self._world.now() + backoff(tries + 1, first=0.5, longest=60)
            self._world.timers.set((mirror.name, uid), at, partial(again, tries + 1))

        mirror.deleting.add(uid)
        self._world.send(request, replied)
