"""A job's one global charge: as predicted at placement, then as the worker really admitted it."""

from collections.abc import Sequence

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment
from multikueue.admission.quota.queues import Queue
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, Charge
from multikueue.dispatch.placement.flavors import counterparts, hardware_of
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.objects import Object, dig
from multikueue.model.pods.pod_sets import PodSet


def charges_for(
    pod_sets: Sequence[PodSet], ours: Assignment, theirs: Assignment
) -> tuple[Charge, ...]:
    return tuple(
        _charge(pod_set, there.count, here.flavors, there.flavors)
        for pod_set, here, there in zip(pod_sets, ours.pod_sets, theirs.pod_sets, strict=True)
    )


def guessed_charges(pod_sets: Sequence[PodSet], queue: Queue | None) -> tuple[Charge, ...]:
    """For a copy that no record describes: the first flavors, until its admission is seen."""
    first = {resource: names[0] for resource, names in queue.flavors_for.items()} if queue else {}
    return tuple(
        _charge(each, each.count, {r: first[r] for r, _ in each.requests if r in first}, {})
        for each in pod_sets
    )


def as_admitted(
    world: World, mirror: Mirror, job: Job, attempt: Attempt, copy: Object
) -> tuple[Charge, ...]:
    """In the flavors and at the size that the worker chose, less pods that are done for good."""
    admitted = dig(mirror.workload_of(attempt), "status", "admission", "podSetAssignments")
    by_name = {each.get("name", "main"): each for each in admitted or ()}
    done, charges = job.kind.reclaimable_pods(copy), []
    for pod_set, charge in zip(job.ask.pod_sets, attempt.charges, strict=True):
        if (there := by_name.get(pod_set.name)) is not None:
            pods = max(0, there.get("count", charge.pods) - done.get(pod_set.name, 0))
            flavors = there.get("flavors") or {}
            if (pods, flavors) != (charge.pods, charge.worker_flavors):
                charge = _charge(pod_set, pods, charge.flavors, flavors)
                charge = replace(charge, flavors=_what_ran(world, mirror, attempt, charge))
        charges.append(charge)
    return tuple(charges)


def _charge(pod_set: PodSet, pods: int, ours: dict[str, str], theirs: dict[str, str]) -> Charge:
    amounts = {resource: each * pods for resource, each in pod_set.requests}
    return Charge(
        pod_set=pod_set.name, pods=pods, flavors=ours, amounts=amounts, worker_flavors=theirs
    )


def _what_ran(world: World, mirror: Mirror, attempt: Attempt, charge: Charge) -> dict[str, str]:
    """For each global flavor charged: itself if it is what ran, or else the first that is."""
    queue, known = world.graph.queues.get(attempt.cluster_queue), world.graph.catalog.flavors
    chosen = {}
    for name in dict.fromkeys(charge.flavors.values()):
        amounts = {r: charge.amounts.get(r, 0) for r, f in charge.flavors.items() if f == name}
        group = queue.flavors_for.get(next(iter(amounts)), ()) if queue else ()
        ours = [known[each] for each in dict.fromkeys((name, *group)) if each in known]
        fitting = [flavor.name for flavor in ours]
        for resource in amounts:
            if ran := mirror.graph.catalog.flavors.get(charge.worker_flavors.get(resource, "")):
                theirs = hardware_of(ran, mirror.settings, world.policy)
                alike = counterparts(ours, theirs, amounts, world.policy)
                fitting = [each for each in fitting if each in alike]
        chosen[name] = next(iter(fitting), name)
    return {resource: chosen[name] for resource, name in charge.flavors.items()}
