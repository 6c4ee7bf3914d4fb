"""A job's one global charge: as predicted at placement, then as the worker really admitted it."""

from collections.abc import Sequence

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment
from multikueue.admission.graph import QuotaGraph
from multikueue.admission.queues import Flavor
from multikueue.dispatch.flavors import corresponds
from multikueue.dispatch.jobs import Job
from multikueue.dispatch.mirror import Mirror
from multikueue.dispatch.records import Attempt, Charge
from multikueue.model.objects import Object, dig
from multikueue.model.pods import PodSet


def charges_for(
    pod_sets: Sequence[PodSet], ours: Assignment, theirs: Assignment
) -> tuple[Charge, ...]:
    return tuple(
        _charge(pod_set, there.count, here.flavors, there.flavors)
        for pod_set, here, there in zip(pod_sets, ours.pod_sets, theirs.pod_sets, strict=True)
    )


def as_admitted(
    graph: QuotaGraph, mirror: Mirror, job: Job, attempt: Attempt, copy: Object
) -> tuple[Charge, ...]:
    """In the flavors and at the size that the worker chose, less pods that are done for good."""
    admitted = dig(mirror.workload_of(attempt.copy_uid), "status", "admission", "podSetAssignments")
    by_name = {each.get("name", "main"): each for each in admitted or ()}
    done, charges = job.kind.reclaimable_pods(copy), []
    for pod_set, charge in zip(job.ask.pod_sets, attempt.charges, strict=True):
        if (there := by_name.get(pod_set.name)) is not None:
            pods = max(0, there.get("count", charge.pods) - done.get(pod_set.name, 0))
            flavors = there.get("flavors") or {}
            if (pods, flavors) != (charge.pods, charge.worker_flavors):
                charge = _charge(pod_set, pods, charge.flavors, flavors)
                charge = replace(charge, flavors=_counterparts(graph, mirror, attempt, charge))
        charges.append(charge)
    return tuple(charges)


def _charge(pod_set: PodSet, pods: int, ours: dict[str, str], theirs: dict[str, str]) -> Charge:
    amounts = {resource: each * pods for resource, each in pod_set.requests}
    return Charge(
        pod_set=pod_set.name, pods=pods, flavors=ours, amounts=amounts, worker_flavors=theirs
    )


def _counterparts(
    graph: QuotaGraph, mirror: Mirror, attempt: Attempt, charge: Charge
) -> dict[str, str]:
    """For each global flavor charged: itself if it is what ran, or else the first that is."""
    queue, counterparts = graph.queues[attempt.cluster_queue], {}

    def is_what_ran(ours: Flavor | None, resources: list[str]) -> bool:
        amounts = {resource: charge.amounts.get(resource, 0) for resource in resources}
        names = (charge.worker_flavors.get(resource, "") for resource in resources)
        ran = filter(None, map(mirror.graph.catalog.flavors.get, names))
        return ours is not None and all(corresponds(ours, theirs, amounts) for theirs in ran)

    for name in dict.fromkeys(charge.flavors.values()):
        resources = [resource for resource, flavor in charge.flavors.items() if flavor == name]
        candidates = (name, *queue.flavors_for.get(resources[0], ()))
        fitting = (c for c in candidates if is_what_ran(graph.catalog.flavors.get(c), resources))
        counterparts[name] = next(fitting, name)
    return {resource: counterparts[name] for resource, name in charge.flavors.items()}
