"""`makeWayFor`: small jobs are preempted for a large one, so that no cluster idles while it drains.

A large job is never preempted this way, so it cannot go round in a circle by itself.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from multikueue.admission.assignment import Shape
from multikueue.admission.preemption.search import AlsoFits, Contender, Victim, VictimSearch
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Usage
from multikueue.dispatch.jobs.ask import Ask, constraints_of
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Cause
from multikueue.dispatch.policy import Policy
from multikueue.dispatch.world import World
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.pods.pod_sets import PodSet

_MOST_PREEMPTIONS = 3  # or a long job with no checkpoints might never end


def is_large(policy: Policy, job: Shape | Ask) -> bool:
    return policy.make_way_for is not None and size_of(job.pod_sets) >= policy.make_way_for


def is_due(policy: Policy, shape: Shape) -> bool:
    """Whether others make way for it now."""
    return is_large(policy, shape) and constraints_of(shape).waited >= policy.make_way_after


def makes_way(policy: Policy, job: Job, queue: Queue, large: Shape) -> bool:
    """Whether this job, of this queue, may be preempted for one of that shape."""
    return (
        is_large(policy, large)
        and job.shape is not None
        and job.shape.priority <= large.priority
        and not is_large(policy, job.shape)
        and sum(a.cause is Cause.PREEMPTED for a in job.record.attempts) < _MOST_PREEMPTIONS
        # Such a queue's own quota is a promise, and its job would only take it back.
        and (queue.spec.preemption.reclaim_within_cohort == "Never" or queue.overdrawn > 0)
    )


def candidates(world: World, queue: Queue, large: Shape, queued_at: float) -> list[list[Victim]]:
    """For each connected cluster, the jobs of the same cohort tree that could make way there."""
    by_cluster: defaultdict[str, list[Victim]] = defaultdict(list)
    for job, holder in world.graph.holders.items():
        theirs = world.graph.queues[holder.queue]
        is_there = job.run and world.federation.mirror_of(job.run.cluster_id)
        if not is_there or theirs.root is not queue.root:
            continue
        is_ahead = holder.priority == large.priority and holder.queued_at <= queued_at
        if is_ahead and theirs is queue and queue.is_strict:
            continue  # it would be the head of the queue, and take its room back
        if holder.evicted or makes_way(world.policy, job, theirs, large):
            by_cluster[job.run.cluster_id].append(Victim(holder, theirs, "ForLargeJob"))
    return list(by_cluster.values())


def fewest_victims(
    contender: Contender, usage: Usage, pools: Iterable[list[Victim]], has_room: AlsoFits
) -> tuple[Victim, ...]:
    """From the one cluster where the fewest accelerators are taken. Empty if none would do."""
    search = VictimSearch(contender, usage, tuple(usage), has_room)
    if search.fits():
        return ()
    return min(_enough(search, pools), key=_loss, default=())


def _enough(search: VictimSearch, pools: Iterable[list[Victim]]) -> Iterator[tuple[Victim, ...]]:
    for pool in pools:
        with search:
            for victim in pool:
                search.remove(victim)
            if not search.fits():  # the usual answer, for one prediction
                continue
        with search:
            for victim in search.in_order(pool):
                search.remove(victim)
                if search.fits():
                    yield search.fewest()
                    break


def _loss(victims: Iterable[Victim]) -> int:
    usages = (victim.holder.usage for victim in victims if not victim.holder.evicted)
    return sum(_accelerators((name, x) for (_, name), x in usage.items()) for usage in usages)


def size_of(pod_sets: Iterable[PodSet]) -> int:
    return sum(each.count * _accelerators(each.requests) for each in pod_sets)


def _accelerators(amounts: Iterable[tuple[str, int]]) -> int:
    return sum(amount for name, amount in amounts if wants_accelerator({name: amount}))
