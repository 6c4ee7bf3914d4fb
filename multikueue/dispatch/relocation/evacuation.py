"""What would become of a worker's jobs if it were lost now. Nothing is changed."""

from collections.abc import Iterable

from multikueue.admission.quota.tree import Trial
from multikueue.admission.reasons import describe
from multikueue.dispatch.jobs.job import Job, in_order
from multikueue.dispatch.jobs.records import usage_of
from multikueue.dispatch.placement.placer import Placer, placements_of
from multikueue.dispatch.reports.fleet_reports import Evacuation, Evacuee
from multikueue.dispatch.world import World


def rehearse(world: World, placer: Placer, cluster: str, jobs: Iterable[Job]) -> Evacuation:
    with Trial() as taken:
        evacuees = [_evacuee(world, placer, cluster, job, taken) for job in in_order(jobs)]
    return Evacuation(cluster=cluster, jobs=tuple(evacuees))


def _evacuee(world: World, placer: Placer, cluster: str, job: Job, taken: Trial) -> Evacuee:
    nomination = placer.out_of_turn(job, not_on=[cluster])
    placement = next(iter(placements_of(nomination)), None)
    if not job.wants_to_run:
        reason = "it is suspended"
    elif placement is None:
        reason = describe([r for r in nomination.assignment.reasons if not _is_about(r, cluster)])
    elif placement.starts_at_once:
        reason = ""
        taken.charge(placement.offer.predictor.queue, placement.offer.assignment.usage)
        if held := world.graph.holders.get(job):
            taken.charge(world.graph.queues[held.queue], held.usage, -1)
        taken.charge(world.graph.queues[placement.queue], usage_of(placement.charges))
    else:
        how = "for nodes to be provisioned" if placement.offer.is_provisioned else "its turn"
        reason = f"it would wait {how} on {placement.mirror.name}"
    return Evacuee(
        namespace=job.key[0],
        name=job.key[1],
        policy="Move" if world.may_move(job) else "Wait",
        is_tied_down=world.is_tied_down(job),
        destination=placement.mirror.name if placement and not reason else None,
        reason=reason,
    )


def _is_about(reason: object, cluster: str) -> bool:
    return getattr(reason, "cluster", None) == cluster
