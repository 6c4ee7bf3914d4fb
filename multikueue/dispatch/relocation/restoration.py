"""Brings a restored backup up to date with what the workers hold, changing nothing on them.

Each difference is noted on its job, so that an operator can see them all before resuming.
"""

from collections.abc import Callable

from msgspec.structs import replace

from multikueue.dispatch.actions import Import
from multikueue.dispatch.attempts.lifecycle import Attempts
from multikueue.dispatch.jobs.ask import read_ask
from multikueue.dispatch.jobs.job import Job, Run
from multikueue.dispatch.jobs.records import Attempt, Cause, JobRecord, Milestone
from multikueue.dispatch.placement.charges import guessed_charges
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.queueing.waiting import WaitingRoom
from multikueue.dispatch.remote.copies import is_held, original_of
from multikueue.dispatch.reports.fleet_reports import Difference, Differences
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model import labels
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, created_at, labels_of
from multikueue.model.paths import spell

_NEWER = "it was submitted after the backup"
_NEVER_HELD = 0  # no copy has this generation, so an adopted one is taken to have run


class Restoration:
    def __init__(
        self,
        world: World,
        attempts: Attempts,
        waiting: WaitingRoom,
        load: Callable[[JobKind, Object, JobRecord], None],
    ) -> None:
        self._world = world
        self._attempts = attempts
        self._waiting = waiting
        self._load = load
        self._known: set[str] = set()  # UIDs, so that a job that is deleted does not come back

    def compare(self, mirror: Mirror) -> None:
        self._take_in_copies([mirror])
        for job in list(self._attempts.by_cluster[mirror.cluster_id]):
            self._look_for_copy(mirror, job)

    def unseen(self) -> list[str]:
        """The workers that may hold what the backup does not know of."""
        workers = self._world.federation.workers.values()
        return [each.name for each in workers if not each.live and each.mode is not Mode.DEAD]

    def differences(self) -> Differences:
        jobs = self._world.jobs
        noted = [
            _difference(job.key, job.record.last.cluster, job.record.restore_note)
            for job in jobs.values()
            if job.record.restore_note and job.record.last
        ]
        taken = self._taken_names(self._world.federation.mirrors)
        strays = [
            _difference(key, mirror.name, self._fate_of(copy, (kind, key) in taken))
            for mirror in self._world.federation.mirrors
            for (kind, key), copy in mirror.copies.items()
            if self._world.restored and _origin(copy) not in jobs
        ]
        return Differences(
            restored=self._world.restored,
            unseen=tuple(self.unseen()),
            waiting=sum(job.wants_to_run and not job.is_placed for job in jobs.values()),
            jobs=(*noted, *strays),
        )

    def close(self) -> None:
        self._take_in_copies(self._world.federation.mirrors)  # some names may be free by now
        for job in [each for each in self._world.jobs.values() if each.record.restore_note]:
            self._note(job, "")
        self._known.clear()

    def _taken_names(self, mirrors: list[Mirror]) -> set[tuple[JobKind, Key]]:
        """Among those of the copies there that belong to no job."""
        jobs, copies = self._world.jobs, (each for m in mirrors for each in m.copies.items())
        keys = {key for (_, key), copy in copies if _origin(copy) not in jobs}
        return {(job.kind, job.key) for job in jobs.values() if job.key in keys} if keys else set()

    def _take_in_copies(self, mirrors: list[Mirror]) -> None:
        taken = self._taken_names(mirrors)
        self._known.update(self._world.jobs)
        for mirror, (kind, key), copy in [(m, *each) for m in mirrors for each in m.copies.items()]:
            if is_held(copy, _origin(copy)) or not _origin(copy):
                continue
            if _origin(copy) not in self._known and (kind, key) not in taken:
                self._import(mirror, kind, copy)
                taken.add((kind, key))
            job = self._world.jobs.get(_origin(copy))
            if job and not job.record.finished_at and _number(copy) >= job.record.next_number:
                self._adopt(mirror, job, copy)

    def _fate_of(self, stray: Object, is_name_taken: bool) -> str:
        if _origin(stray) in self._known:
            return "its job was deleted on this hub, so resuming deletes it"
        if is_held(stray, _origin(stray)):
            return f"{_NEWER} and has not started; resuming deletes it, so submit it again"
        if is_name_taken:
            way_round = "delete that job on the hub to keep this one"
            return f"a job of the backup has its name, so resuming deletes it; {way_round}"
        return f"{_NEWER}, and resuming takes it in from its copy"

    def _import(self, mirror: Mirror, kind: JobKind, copy: Object) -> None:
        theirs = labels_of(copy).get(labels.QUEUE_NAME, "")
        ours = {name: original for original, name in mirror.settings.queue_names.items()}
        job = original_of(kind, copy, ours.get(theirs, theirs))
        note = f"{_NEWER}, and is taken in from its copy"
        if read_ask(kind, job).local_queue not in self._world.graph.catalog.local_queues:
            note += "; the backup lacks its LocalQueue, so this attempt uses no global quota"
        record = JobRecord(received_at=created_at(copy), restore_note=note)
        self._world.emit(Import(kind, job, record))
        self._load(kind, job, record)
        self._known.add(_origin(copy))

    def _adopt(self, mirror: Mirror, job: Job, copy: Object) -> None:
        if job.record.open:
            self._attempts.end(job, Cause.SUPERSEDED, "it was placed again after the backup")
        if job.record.last or not job.record.restore_note:
            self._note(job, f"it was placed after the backup, {_outlook(job, copy)}", active=True)
        self._waiting.leave(job)
        graph, marks = self._world.graph, labels_of(copy)
        local = graph.catalog.local_queues.get(job.ask.local_queue)
        queue, ticket = local.cluster_queue if local else "", marks.get(labels.PREBUILT_WORKLOAD)
        attempt = Attempt(
            number=_number(copy),
            cluster=mirror.name,
            cluster_id=mirror.cluster_id,
            copy_uid=copy["metadata"]["uid"],
            held_generation=_NEVER_HELD,
            worker_queue=marks.get(labels.QUEUE_NAME, ""),
            cluster_queue=queue,
            charges=guessed_charges(job.ask.pod_sets, graph.queues.get(queue)),
            queued_at=created_at(copy),
            times=dict.fromkeys((Milestone.PLACED, Milestone.PREPARED), created_at(copy)),
            ticket=(job.key[0], ticket) if ticket else None,
        )
        job.tickets = (attempt.ticket,) if attempt.ticket else ()
        self._attempts.attach(job, Run(mirror.cluster_id, ticket=attempt.ticket))
        self._attempts.commit(job, attempt, mirror, copy)

    def _look_for_copy(self, mirror: Mirror, job: Job) -> None:
        attempt, copy = job.record.open, mirror.copies.get((job.kind, job.key))
        assert attempt
        if not mirror.sees(job.key[0]):
            self._note(
                job, "its cluster does not let the hub into its namespace, so it may still run"
            )
        elif copy is None or copy["metadata"]["uid"] != attempt.copy_uid:
            why = "its copy has gone since the backup, so it may have finished"
            self._note(job, f"{why}; it stays deactivated", active=False)
            self._attempts.end(job, Cause.SUSPENDED, why)
        elif job.kind.result(copy):
            self._note(job, "it finished after the backup")

    def _note(self, job: Job, note: str, *, active: bool | None = None) -> None:
        active = job.record.active if active is None else active
        self._world.save(job, replace(job.record, restore_note=note, active=active), job.status)


def _outlook(job: Job, copy: Object) -> str:
    if job.kind.result(copy):
        return "and has finished"
    if job.ask.handling.suspended:
        return f"and resuming stops it unless {spell(job.kind.suspend_path)} is set to false first"
    return "and goes on there"


def _origin(copy: Object) -> str:
    return labels_of(copy).get(labels.ORIGIN_UID, "")


def _number(copy: Object) -> int:
    text = labels_of(copy).get(labels.ATTEMPT, "")
    return int(text) if text.isdecimal() else 0


def _difference(key: Key, cluster: str, message: str) -> Difference:
    return Difference(namespace=key[0], name=key[1], cluster=cluster, message=message)
