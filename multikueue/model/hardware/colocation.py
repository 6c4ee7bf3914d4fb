"""Capacity that services have reserved and do not use, and which jobs may borrow it.

Quota counts it as plain `cpu` and `memory`, in a flavor of its own. Only the pods, as they are
created, are made to ask for Koordinator's resources. So one job can run on either kind of capacity.
"""

from collections.abc import Container, Iterable, Mapping
from typing import Literal, get_args

import msgspec
from msgspec.structs import replace

from multikueue.model.decoding import Section
from multikueue.model.errors import FieldError
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kueue.common import ShortName
from multikueue.model.labels import COLOCATION, GENERATED_PREFIX
from multikueue.model.objects import Object, dig, labels_of
from multikueue.model.pods.lent_resources import LENT, lent_name
from multikueue.model.pods.pod_sets import PodSet
from multikueue.model.quantity import to_nanos
from multikueue.model.resources import Resource
from multikueue.model.selectors import check_label

Tier = Literal["batch", "mid"]
TIERS: tuple[Tier, ...] = get_args(Tier)
LENT_NAMES = {(tier, name): lent_name(tier, name) for tier in TIERS for name in LENT}
LENT_FLAVORS = {tier: f"{GENERATED_PREFIX}{tier}" for tier in TIERS}
COHORT_NAME = f"{GENERATED_PREFIX}colocation"

NODE_METRICS = Resource("metrics.k8s.io", "v1beta1", "NodeMetrics", "nodes")
POD_METRICS = Resource("metrics.k8s.io", "v1beta1", "PodMetrics", "pods", True)

# The reasons of the `Preempted` condition of a Workload that loses its lent capacity.
RECLAIMED = "CapacityReclaimed"
STRANDED = "NoNodeFits"


class Profile(Section, frozen=True):
    """It takes the jobs that are in one of its namespaces and have all of its labels."""

    namespaces: tuple[ShortName, ...] = ()
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    tier: Tier = "batch"

    def __post_init__(self) -> None:
        if not (self.namespaces or self.labels):
            raise ValueError("a colocation profile needs namespaces or labels")
        try:
            for key, value in self.labels.items():
                check_label(key, [value], "labels")
        except FieldError as error:
            raise ValueError(str(error)) from None

    def takes(self, job: Object) -> bool:
        is_within = not self.namespaces or job["metadata"]["namespace"] in self.namespaces
        return is_within and self.labels.items() <= labels_of(job).items()


def tier_for(profiles: Iterable[Profile], kind: JobKind, job: Object) -> Tier | None:
    """On a worker, where pods that are queued themselves exist already, with their requests."""
    return None if kind.gating else tier_of(profiles, job)


def tier_of(profiles: Iterable[Profile], job: Object) -> Tier | None:
    return next((profile.tier for profile in profiles if profile.takes(job)), None)


def opted_in(pod_sets: tuple[PodSet, ...], tier: Tier | None) -> tuple[PodSet, ...]:
    """Never a job with accelerators or a topology, whose place is worth more than its CPUs."""
    if not tier or any(
        each.locality or wants_accelerator(dict(each.requests)) for each in pod_sets
    ):
        return pod_sets
    return tuple(replace(each, tier=each.tier or tier) for each in pod_sets)


def opted_out(pod_sets: tuple[PodSet, ...]) -> tuple[PodSet, ...]:
    return tuple(each if _insists(each) else replace(each, tier=None) for each in pod_sets)


def why_no_borrowers(limit_range: Object) -> str | None:
    """A borrower's plain requests are zero, and the API server holds those to the LimitRange."""
    for item in dig(limit_range, "spec", "limits") or ():
        for rule in ("min", "maxLimitRequestRatio"):
            for name in LENT:
                if to_nanos(dig(item, rule, name) or 0):
                    return f"LimitRange {limit_range['metadata']['name']} has a {rule} for {name}"
    return None


def why_not_lent(pod_set: PodSet, flavor_labels: Mapping[str, str]) -> str | None:
    if (tier := flavor_labels.get(COLOCATION)) and tier != pod_set.tier:
        return f"it is only for jobs that a colocation profile puts in tier {tier}"
    return None


def why_other_tier(
    pod_set: PodSet, flavor_labels: Mapping[str, str], rivals: Iterable[str]
) -> str | None:
    """Pods that select a tier will run on it, so they must not be charged to any of its rivals."""
    if COLOCATION in flavor_labels:
        return why_not_lent(pod_set, flavor_labels)
    if _insists(pod_set) and f"{GENERATED_PREFIX}{pod_set.tier}" in rivals:
        return f"the pods select colocation tier {pod_set.tier}"
    return None


def why_no_tier(pod_sets: Iterable[PodSet], queue: str, flavors: Container[str]) -> str | None:
    """Pods that select a tier would run on it, and a queue without its flavor cannot count that."""
    for tier in (each.tier for each in pod_sets if _insists(each)):
        lead = f"the pods select colocation tier {tier}"
        if tier not in TIERS:
            return f"{lead}, and the tiers are {' and '.join(TIERS)}"
        if LENT_FLAVORS[tier] not in flavors:
            return f"{lead}, and ClusterQueue {queue} has no flavor {LENT_FLAVORS[tier]}"
    return None


def _insists(pod_set: PodSet) -> bool:
    return any(each.key == COLOCATION for each in pod_set.node_selector)
