"""`ownQuotaDelay`: how long a job within its queue's quota still gives way to borrowers.

The time counts from when its queue had quota for it. Only the first job of a shape is tried, so
that is noted by shape. With no note it counts from the job's submission, which errs in its favour.
"""

import math

from multikueue.admission.assignment import Shape
from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.quota.queues import Queue
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.ladders import Demand
from multikueue.dispatch.world import World


class Patience:
    def __init__(self, world: World, backlog: Backlog) -> None:
        self._world = world
        self._backlog = backlog
        self._since: dict[Shape, float] = {}  # infinite while it would have to borrow

    def lasts(self, job: Job, shape: Shape, queue: Queue) -> bool:
        if _reclaims(queue) or job.is_placed:
            return False
        return self._world.now() < self._end(job, shape)

    def failed(self, job: Job, shape: Shape, queue: Queue, demand: Demand | None) -> None:
        if _reclaims(queue):
            return
        timers, now = self._world.timers, self._world.now()
        if not has_own_quota(queue, demand):
            self._since[shape] = math.inf
        elif shape in self._since:
            self._since[shape] = min(now, self._since[shape])
        # A borrower has its timer too, so that no note outlives its shape's jobs for long.
        if shape in self._since or self.lasts(job, shape, queue):
            timers.set((shape, Patience), self._end(job, shape), self._run_out, shape, queue.name)

    def _end(self, job: Job, shape: Shape) -> float:
        since = max(job.record.received_at, min(self._since.get(shape, 0), self._world.now()))
        return since + self._world.policy.own_quota_delay

    def _run_out(self, shape: Shape, queue: str) -> None:
        if self._since.pop(shape, 0) < math.inf:
            self._backlog.wake_queue(queue, hopeless=False)


def _reclaims(queue: Queue) -> bool:
    """Such a queue's own quota is a promise, and its job would only preempt the borrower later."""
    return queue.spec.preemption.reclaim_within_cohort != "Never"


def has_own_quota(queue: Queue, demand: Demand | None) -> bool:
    """By its main resource alone, so it errs only by saying yes."""
    spare = own_spare(queue, demand)
    return not spare or any(used <= most for most, used in spare)


def own_spare(queue: Queue, demand: Demand | None) -> list[tuple[int, int]]:
    """For each flavor: the most that the queue may use if the job is not to borrow, and its use."""
    if demand is None:
        return []
    flavors = queue.flavors_for.get(demand.resource, ())
    accounts = (queue.account((flavor, demand.resource)) for flavor in flavors)
    return [(each.subtree - demand.amount, each.used) for each in accounts]
