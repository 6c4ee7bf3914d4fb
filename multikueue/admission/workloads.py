"""Between Kueue's Workload objects and the engine's shapes, holders and assignments."""

from collections.abc import Mapping, Sequence

from multikueue.admission.assignment import AssignedPodSet, Assignment, Shape
from multikueue.admission.quota.holders import Holder, WorkloadId
from multikueue.admission.quota.terrain import footprint_of
from multikueue.admission.quota.tree import Pair
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.kueue.topology_assignments import encode_site, sites_of
from multikueue.model.labels import JOB_UID
from multikueue.model.objects import Object, created_at, dig, labels_of, parse_time
from multikueue.model.pods.pod_sets import read_pod_set
from multikueue.model.quantity import format_amount, to_amount
from multikueue.model.workload_states import is_active, local_queue_of


def shape_of(
    workload: Object,
    *,
    limit_ranges: Sequence[Object] = (),
    overheads: Mapping[str, Object] | None = None,
) -> Shape:
    """What it asks for, less its reclaimable pods. Raises FieldError for a bad template."""
    counts, pod_sets = _live_counts(workload), []
    for index, pod_set in enumerate(workload["spec"]["podSets"]):
        name, least = pod_set.get("name", "main"), pod_set.get("minCount")
        pod_sets.append(
            read_pod_set(
                pod_set.get("template"),
                f"spec.podSets[{index}].template",
                name=name,
                count=counts[name],
                min_count=least if least and least < counts[name] else None,
                topology_request=pod_set.get("topologyRequest"),
                limit_ranges=limit_ranges,
                overheads=overheads,
            )
        )
    return Shape(local_queue_of(workload), workload["spec"].get("priority", 0), tuple(pod_sets))


def queue_time(workload: Object) -> float:
    """Its creation, unless it went to the back of the line for failing to start."""
    evicted = find_condition(workload, "Evicted") or {}
    if evicted.get("status") == "True" and evicted["reason"] in _SENT_TO_THE_BACK:
        return parse_time(evicted["lastTransitionTime"])
    return created_at(workload)


_SENT_TO_THE_BACK = ("AdmissionCheck", "PodsReadyTimeout")


def holder_of(key: WorkloadId, workload: Object) -> Holder | None:
    """What it is charged, or None unless it is unfinished and has quota reserved."""
    admission, reserved = (
        dig(workload, "status", "admission"),
        find_condition(workload, "QuotaReserved"),
    )
    if not admission or reserved is None or reserved["status"] != "True":
        return None
    is_inactive = not is_active(workload)
    # Only a job can say when its pods have stopped, so without one the quota is free at once.
    if is_true(workload, "Finished") or (is_inactive and JOB_UID not in labels_of(workload)):
        return None
    return Holder(
        key,
        admission["clusterQueue"],
        local_queue_of(workload),
        _charge(workload, admission),
        workload["spec"].get("priority", 0),
        queue_time(workload),
        parse_time(reserved["lastTransitionTime"]),
        admitted=is_true(workload, "Admitted"),
        evicted=is_inactive or is_true(workload, "Evicted"),
    )


def admission_of(queue: str, assignment: Assignment) -> Object:
    """A Workload's `status.admission`."""
    pod_sets = [
        {
            "name": each.name,
            "count": each.count,
            "flavors": each.flavors,
            "resourceUsage": {name: format_amount(name, x) for name, x in each.usage.items()},
        }
        | _topology_fields(each)
        for each in assignment.pod_sets
    ]
    return {"clusterQueue": queue, "podSetAssignments": pod_sets}


def footprint_in(admission: Object) -> dict[Pair, int]:
    """What its topology assignments take on the nodes. Reclaimable pods give none of it back."""
    footprint: dict[Pair, int] = {}
    sites = sites_of(admission)
    for part in admission["podSetAssignments"] if sites else ():
        if site := sites.get(part.get("name", "main")):
            count, usage = part.get("count") or 1, part.get("resourceUsage") or {}
            per_pod = {name: to_amount(name, x) // count for name, x in usage.items()}
            for pair, x in footprint_of(site, part.get("flavors", {}).values(), per_pod).items():
                footprint[pair] = footprint.get(pair, 0) + x
    return footprint


def _topology_fields(pod_set: AssignedPodSet) -> Object:
    if pod_set.site:
        return {"topologyAssignment": encode_site(pod_set.site)}
    return {"delayedTopologyRequest": "Pending"} if pod_set.awaits_nodes else {}


def _spec_counts(workload: Object) -> dict[str, int]:
    return {each.get("name", "main"): each.get("count", 1) for each in workload["spec"]["podSets"]}


def reclaimable_counts(workload: Object) -> dict[str, int]:
    return {
        each["name"]: each["count"] for each in dig(workload, "status", "reclaimablePods") or ()
    }


def _live_counts(workload: Object) -> dict[str, int]:
    done = reclaimable_counts(workload)
    return {name: max(0, n - done.get(name, 0)) for name, n in _spec_counts(workload).items()}


def _charge(workload: Object, admission: Object) -> dict[Pair, int]:
    usage: dict[Pair, int] = {}
    counts, live_counts = _spec_counts(workload), _live_counts(workload)
    for assigned in admission.get("podSetAssignments") or ():
        name, quantities = assigned.get("name", "main"), assigned.get("resourceUsage") or {}
        admitted = assigned.get("count", counts.get(name, 0))
        live = live_counts.get(name, admitted)
        for resource, flavor in (assigned.get("flavors") or {}).items():
            amount = to_amount(resource, quantities.get(resource, 0))
            if live < admitted:
                amount = amount * live // admitted
            usage[flavor, resource] = usage.get((flavor, resource), 0) + amount
    return usage
