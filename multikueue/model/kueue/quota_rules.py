"""Rules for ClusterQueues, Cohorts and LocalQueues that span more than one field."""

import reprlib
from collections.abc import Callable
from typing import Any

from multikueue.model.errors import FieldError
from multikueue.model.kueue.queues import (
    ClusterQueue,
    ClusterQueueSpec,
    Cohort,
    FairSharing,
    LocalQueue,
    ResourceGroup,
    ResourceQuota,
)
from multikueue.model.quantity import to_nanos, to_non_negative_nanos
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, LOCAL_QUEUE, Resource
from multikueue.model.selectors import is_qualified_name

_MOST_FLAVORS = _MOST_RESOURCES = 256
MOST_PAIRS_IN_A_GROUP = 512


def check_cluster_queue(queue: ClusterQueue) -> None:
    spec = queue.spec
    _check_groups(spec.resource_groups)
    for quota, path in _quotas(spec.resource_groups):
        _check_quota(quota, path, None if spec.cohort_name else "spec.cohortName")
        if to_nanos(quota.lending_limit or 0) > to_nanos(quota.nominal_quota):
            raise FieldError(f"{path}.lendingLimit", "must not be above nominalQuota")
    if spec.namespace_selector is not None:
        spec.namespace_selector.compile("spec.namespaceSelector")
    _check_policies(spec)
    _check_admission_checks(spec)
    _check_weight(spec.fair_sharing)


def check_cohort(cohort: Cohort) -> None:
    spec = cohort.spec
    _check_groups(spec.resource_groups)
    for quota, path in _quotas(spec.resource_groups):
        _check_quota(quota, path, None if spec.parent_name else "spec.parentName")
    _check_weight(spec.fair_sharing)


def check_local_queue(queue: LocalQueue) -> None:
    if queue.spec.cluster_queue is None:  # it is immutable, so the queue could never be used
        raise FieldError("spec.clusterQueue", "is required")
    _check_weight(queue.spec.fair_sharing)


CHECKS: dict[Resource, Callable[[Any], None]] = {
    CLUSTER_QUEUE: check_cluster_queue,
    COHORT: check_cohort,
    LOCAL_QUEUE: check_local_queue,
}
"""What a CRD's schema cannot express."""


def _check_groups(groups: list[ResourceGroup]) -> None:
    resources: set[str] = set()
    flavors: set[str] = set()
    for index, group in enumerate(groups):
        path, covered = f"spec.resourceGroups[{index}]", group.covered_resources
        for position, name in enumerate(covered):
            field = f"{path}.coveredResources[{position}]"
            if not is_qualified_name(name):
                raise FieldError(field, f"{reprlib.repr(name)} is not a valid resource name")
            _claim(name, resources, field)
        for position, flavor in enumerate(group.flavors):
            _claim(flavor.name, flavors, f"{path}.flavors[{position}].name")
            if [quota.name for quota in flavor.resources] != covered:
                problem = f"must list the covered resources in their order: {', '.join(covered)}"
                raise FieldError(f"{path}.flavors[{position}].resources", problem)
        if len(covered) * len(group.flavors) > MOST_PAIRS_IN_A_GROUP:
            raise FieldError(path, f"has more than {MOST_PAIRS_IN_A_GROUP} quotas")
    if len(flavors) > _MOST_FLAVORS:
        raise FieldError("spec.resourceGroups", f"has more than {_MOST_FLAVORS} flavors")
    if len(resources) > _MOST_RESOURCES:
        raise FieldError("spec.resourceGroups", f"has more than {_MOST_RESOURCES} resources")


def _claim(name: str, taken: set[str], field: str) -> None:
    if name in taken:
        raise FieldError(field, f"{name!r} is listed twice")
    taken.add(name)


def _quotas(groups: list[ResourceGroup]) -> list[tuple[ResourceQuota, str]]:
    return [
        (quota, f"spec.resourceGroups[{g}].flavors[{f}].resources[{r}]")
        for g, group in enumerate(groups)
        for f, flavor in enumerate(group.flavors)
        for r, quota in enumerate(flavor.resources)
    ]


def _check_quota(quota: ResourceQuota, path: str, missing_parent: str | None) -> None:
    to_non_negative_nanos(quota.nominal_quota, f"{path}.nominalQuota")
    limits = {"borrowingLimit": quota.borrowing_limit, "lendingLimit": quota.lending_limit}
    for name, limit in limits.items():
        if limit is not None:
            to_non_negative_nanos(limit, f"{path}.{name}")
            if missing_parent:
                raise FieldError(f"{path}.{name}", f"needs {missing_parent} to be set")


def _check_policies(spec: ClusterQueueSpec) -> None:
    preemption, search = spec.preemption, spec.flavor_fungibility
    if preemption.reclaim_within_cohort == "Never" != preemption.borrow_within_cohort.policy:
        field = "spec.preemption.borrowWithinCohort.policy"
        raise FieldError(field, "must be Never while reclaimWithinCohort is Never")
    if search.preference and "MayStopSearch" in (search.when_can_borrow, search.when_can_preempt):
        field = "spec.flavorFungibility.preference"
        raise FieldError(field, "needs whenCanBorrow and whenCanPreempt to be TryNextFlavor")


def _check_admission_checks(spec: ClusterQueueSpec) -> None:
    if spec.admission_checks_strategy is None:
        return
    flavors = {flavor.name for group in spec.resource_groups for flavor in group.flavors}
    for index, rule in enumerate(spec.admission_checks_strategy.admission_checks):
        listed: set[str] = set()
        for position, name in enumerate(rule.on_flavors):
            field = f"spec.admissionChecksStrategy.admissionChecks[{index}].onFlavors[{position}]"
            if name not in flavors:
                raise FieldError(field, f"{name!r} is not one of this queue's flavors")
            _claim(name, listed, field)


def _check_weight(sharing: FairSharing | None) -> None:
    field = "spec.fairSharing.weight"
    if sharing is not None and to_non_negative_nanos(sharing.weight, field) == 1:
        raise FieldError(field, "must be zero or above 1e-9")
