"""One pass over the jobs of a queue, which moves each that waits."""

from dataclasses import dataclass, field

from multikueue.cli.client.jobs.outcomes import REFUSED, Outcome
from multikueue.cli.migrate.conveyor import convey
from multikueue.cli.migrate.handover import Handover
from multikueue.cli.migrate.on_manager import OnManager
from multikueue.cli.migrate.original import OnHub
from multikueue.cli.migrate.sides import NotTaken, Side, Stays
from multikueue.dispatch.onboarding import moving_jobs
from multikueue.dispatch.onboarding.moving_jobs import BOUND_FOR, MOVED_FROM, holding_queue
from multikueue.model.conditions import is_true
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.table import KINDS
from multikueue.model.labels import QUEUE_NAME
from multikueue.model.objects import Key, Object, annotations_of, controller_of, key_of
from multikueue.model.resources import CONFIG_MAP, WORKLOAD


@dataclass
class Mover:
    old: Side
    new: Side
    cluster_queue: str
    old_routes: set[Key]
    new_routes: set[Key]
    """The LocalQueues that lead to it on each side."""
    dry_run: bool
    moved: list[Outcome] = field(default_factory=list)
    unqueued: list[Outcome] = field(default_factory=list)
    _left: dict[str, Outcome] = field(default_factory=dict)
    """By the latest pass, under the UIDs of their Workloads."""

    async def unfinished(self) -> list[Object]:
        """The old side's Workloads, in the order of their line."""
        found = await self._queued_on(self.old, self.old_routes)
        return sorted(
            found, key=lambda w: (-w["spec"].get("priority", 0), w["metadata"]["creationTimestamp"])
        )

    async def has_unfinished_arrivals(self) -> bool:
        """Whether a move in the other direction was interrupted."""
        for held in await self._held_on(self.old):
            if await _prepared(self.old, held):
                return True
        # One that was being taken back is no longer on both sides, and may still be sealed.
        left = [] if self.new.is_hub else await self._queued_on(self.new, self.new_routes)
        return any(moving_jobs.is_held(each) and _movable_kind(each) for each in left)

    async def _queued_on(self, side: Side, routes: set[Key]) -> list[Object]:
        # One whose job has only just arrived is in the holding queue until Kueue catches up.
        passing = moving_jobs.siding_queue(self.cluster_queue), holding_queue(self.cluster_queue)
        others = {(namespace, queue) for namespace, _ in routes for queue in passing}
        return await _workloads_in(side, routes | others)

    async def _held_on(self, side: Side) -> list[Object]:
        holding = holding_queue(self.cluster_queue)
        routes = self.old_routes | self.new_routes
        return await _workloads_in(side, {(namespace, holding) for namespace, _ in routes})

    def has_left(self, workload: Object) -> bool:
        """Whether the latest pass found that its job cannot move."""
        return workload["metadata"]["uid"] in self._left

    @property
    def left(self) -> list[Outcome]:
        return [*self.unqueued, *self._left.values()]

    async def move_waiting(self) -> None:
        held, workloads = await self._held_on(self.new), await self.unfinished()
        names = {_owner(each).get("uid"): key_of(each)[1] for each in workloads}
        if held:
            resumed = {await self._resume(each, names) for each in held}
            latest = await self.unfinished()
            workloads = [each for each in latest if _owner(each).get("uid", "") not in resumed]
        self._left = {}
        # They are created one by one, since that gives them their places in the new line.
        await convey(workloads, self._job_of, self._begin, self._end)

    async def _resume(self, held: Object, names: dict[str | None, str]) -> str | None:
        """Returns the original's UID, if it has now moved."""
        kind, prepared = _movable_kind(held), await _prepared(self.new, held)
        if not (kind and prepared):
            return None
        uid = annotations_of(prepared)[MOVED_FROM]
        workload = names.get(uid) or kind.workload_name(key_of(prepared)[1], uid)
        handover = self._handover(kind, key_of(prepared), uid, workload)
        try:
            if not self.dry_run:
                await handover.finish()
        except Stays:
            return None
        self._count_moved(held)
        return uid

    def _handover(self, kind: JobKind, key: Key, uid: str, workload: str) -> Handover:
        job, siding = (
            (self.old, kind, key, uid, workload),
            moving_jobs.siding_queue(self.cluster_queue),
        )
        return Handover(OnHub(*job) if self.old.is_hub else OnManager(*job, siding), self.new)

    async def _job_of(self, workload: Object) -> Object | None:
        if _why_too_late(workload) or not (kind := _movable_kind(workload)):
            return None
        return await self.old.client.find(kind.resource.path(*_job_key(workload)))

    async def _begin(self, workload: Object, job: Object | None) -> Handover | None:
        try:
            return await self._prepare(workload, job)
        except Stays as why:
            self._leave(workload, why)
            return None

    async def _prepare(self, workload: Object, job: Object | None) -> Handover | None:
        """Returns the rest of the move, or None for a Workload whose job is gone. Raises Stays."""
        if why := _why_too_late(workload):
            raise Stays(why)
        if (kind := _movable_kind(workload)) is None:
            raise Stays("jobs of its kind are not moved")
        key, uid = _job_key(workload), _owner(workload)["uid"]
        handover = self._handover(kind, key, uid, key_of(workload)[1])
        if not (job and moving_jobs.is_alive(job, uid)):
            if moving_jobs.is_held(workload) and not self.dry_run:
                await handover.take_back()
            return None
        try:
            handover.original.check_waits(job, workload)
            await handover.prepare(await self._arriving(kind, job, workload), dry_run=self.dry_run)
        except Stays:
            if (
                moving_jobs.is_claimed(job) or moving_jobs.is_touched(workload)
            ) and not self.dry_run:
                await handover.take_back()
            raise
        return handover

    async def _arriving(self, kind: JobKind, job: Object, workload: Object) -> Object:
        if why := await self._why_not(kind, job):
            raise Stays(why)
        # By the job, since the Workload was read when the pass began.
        queue = moving_jobs.own_labels(job).get(QUEUE_NAME, workload["spec"]["queueName"])
        if (route := (key_of(job)[0], queue)) not in self.old_routes:
            raise Stays("it has gone to another queue")
        if route not in self.new_routes:
            raise NotTaken(f"{self.new} has no LocalQueue {'/'.join(route)} for this ClusterQueue")
        if not self.new.is_hub and (why := await self.new.why_never_queued(kind, job)):
            raise NotTaken(why)
        holding = holding_queue(self.cluster_queue)
        return moving_jobs.arriving(kind, job, queue, holding, on_hub=self.new.is_hub)

    async def _why_not(self, kind: JobKind, job: Object) -> str | None:
        if self.new.is_hub:
            return moving_jobs.why_not_to_hub(job)
        paths = {n: CONFIG_MAP.path(key_of(job)[0], n) for n in moving_jobs.config_maps(kind, job)}
        on_hub = [name for name, path in paths.items() if await self.old.client.find(path)]
        return moving_jobs.why_not_to_manager(kind, job, on_hub)

    async def _end(self, workload: Object, handover: Handover | None) -> None:
        if handover is None:
            return
        try:
            if not self.dry_run:
                await handover.finish()
            self._count_moved(workload)
        except Stays as why:
            self._leave(workload, why)

    def _count_moved(self, workload: Object) -> None:
        self.moved.append(_outcome(workload, "Movable" if self.dry_run else "Moved", ""))

    def _leave(self, workload: Object, why: Stays) -> None:
        reason = str(why).replace(f'"{_job_key(workload)[1]}"', "it")
        state = REFUSED if isinstance(why, NotTaken) else "Stays"
        self._left[workload["metadata"]["uid"]] = _outcome(workload, state, reason)


async def _prepared(side: Side, held: Object) -> Object | None:
    """Its job, if that has yet to be released. A manager's Workloads lag behind their jobs."""
    kind = _movable_kind(held)
    job = await side.client.find(kind.resource.path(*_job_key(held))) if kind else None
    return job if BOUND_FOR in annotations_of(job or {}) else None


async def _workloads_in(side: Side, local_queues: set[Key]) -> list[Object]:
    return [
        each
        for namespace in sorted({namespace for namespace, _ in local_queues})
        for each in await side.client.items(WORKLOAD.path(namespace))
        if (namespace, each["spec"].get("queueName")) in local_queues
        and (moving_jobs.is_touched(each) or not is_true(each, "Finished"))
    ]


def _why_too_late(workload: Object) -> str | None:
    """One that a move has touched needs tidying up, even if it cannot move."""
    return None if moving_jobs.is_touched(workload) else moving_jobs.why_placed(workload)


def _owner(workload: Object) -> Object:
    """A pod group's Workload has no one owner, and a bare one has none."""
    return controller_of(workload) or {"apiVersion": "", "kind": WORKLOAD.kind}


def _job_key(workload: Object) -> Key:
    namespace, name = key_of(workload)
    return namespace, _owner(workload).get("name", name)


def _movable_kind(workload: Object) -> JobKind | None:
    kind = KINDS.of(_owner(workload))
    return kind if kind and moving_jobs.managed_by_path(kind) else None


def _outcome(workload: Object, state: str, reason: str) -> Outcome:
    return Outcome(*_job_key(workload), _owner(workload)["kind"], state, reason, None)
