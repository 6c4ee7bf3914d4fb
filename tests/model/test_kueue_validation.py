import pytest

from multikueue.model import resources as kinds
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.kueue.schema import TYPES, with_defaults
from multikueue.model.kueue_validation import validate, validate_update
from multikueue.model.objects import merge_patch
from tests.model.junk import JUNK, spoiled

QUOTA = "spec.resourceGroups[0].flavors[0].resources[0]"
CQ, COHORT, LQ = kinds.CLUSTER_QUEUE, kinds.COHORT, kinds.LOCAL_QUEUE
FLAVOR, WORKLOAD = kinds.RESOURCE_FLAVOR, kinds.WORKLOAD


def group(flavor="a100", resource="gpu", **quota):
    resources = [{"name": resource, "nominalQuota": 8} | quota]
    return {"coveredResources": [resource], "flavors": [{"name": flavor, "resources": resources}]}


def quotas(*groups):
    return {"resourceGroups": list(groups)}


def pod_set(**more):
    return {"template": {"spec": {"containers": [{"name": "c"}]}}} | more


def levels(*labels):
    return {"levels": [{"nodeLabel": label} for label in labels]}


def checks(*rules):
    return {"admissionChecksStrategy": {"admissionChecks": list(rules)}}


def priority_class(kind, name="high"):
    group = "scheduling.k8s.io" if kind == "PriorityClass" else "kueue.x-k8s.io"
    return {"priority": 1, "priorityClassRef": {"group": group, "kind": kind, "name": name}}


SPECS = {
    CQ: quotas(group())
    | checks({"name": "fleet", "onFlavors": ["a100"]})
    | {"cohortName": "all", "namespaceSelector": {"matchLabels": {"team": "a"}}}
    | {"fairSharing": {"weight": 0.5}},
    COHORT: quotas(group(lendingLimit=99)) | {"parentName": "all"},
    LQ: {"clusterQueue": "team"},
    FLAVOR: {"nodeLabels": {"gpu": "a100"}, "tolerations": [{"operator": "Exists"}]},
    kinds.TOPOLOGY: levels("example.com/rack", "kubernetes.io/hostname"),
    kinds.ADMISSION_CHECK: {
        "controllerName": "kueue.x-k8s.io/multikueue",
        "parameters": {"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "all"},
    },
    kinds.MULTIKUEUE_CONFIG: {"clusters": ["east"], "quotaManagement": "Automated"},
    kinds.MULTIKUEUE_CLUSTER: {"clusterSource": {"kubeConfig": {"location": "east"}}},
    WORKLOAD: {"queueName": "team", "podSets": [pod_set(count=4)]},
}


def valid(resource, patch=None, **top):
    body = (
        {"spec": merge_patch(SPECS[resource], patch or {})} if resource in SPECS else {"value": 1}
    )
    head = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "x"}}
    return head | body | top


def refusal(check, *arguments):
    with pytest.raises(FieldError) as caught:
        check(*arguments)
    return caught.value


@pytest.mark.parametrize("resource", TYPES, ids=lambda resource: resource.kind)
def test_each_kind_is_accepted_until_it_has_an_unknown_field(resource):
    validate(resource, valid(resource, status={"left": "by kubectl get"}))
    assert refusal(validate, resource, valid(resource, sepc={})).field == "sepc"


def test_reading_ignores_the_fields_of_a_newer_kueue():
    assert decode(valid(LQ, {"novelty": 1}), TYPES[LQ]).spec.cluster_queue == "team"


def test_a_wrong_choice_lists_the_right_ones():
    error = refusal(validate, CQ, valid(CQ, {"queueingStrategy": "FIFO"}))
    assert str(error) == "spec.queueingStrategy: 'FIFO' is not one of BestEffortFIFO, StrictFIFO"


@pytest.mark.parametrize(
    ("resource", "patch", "field"),
    [
        (CQ, quotas(group(borowingLimit=1)), f"{QUOTA}.borowingLimit"),
        (CQ, quotas(group(nominalQuota=None)), f"{QUOTA}.nominalQuota"),
        (CQ, quotas(group(nominalQuota="8 GPUs")), f"{QUOTA}.nominalQuota"),
        (CQ, quotas(group(nominalQuota=-1)), f"{QUOTA}.nominalQuota"),
        (CQ, quotas(group(lendingLimit=9)), f"{QUOTA}.lendingLimit"),
        (CQ, quotas(group(borrowingLimit=0)) | {"cohortName": None}, f"{QUOTA}.borrowingLimit"),
        (CQ, quotas(group(name="cpu")), "spec.resourceGroups[0].flavors[0].resources"),
        (CQ, quotas(group(), group("h100")), "spec.resourceGroups[1].coveredResources[0]"),
        (CQ, quotas(group(), group(resource="cpu")), "spec.resourceGroups[1].flavors[0].name"),
        (CQ, quotas(*[group()] * 17), "spec.resourceGroups"),
        (CQ, {"cohortName": "All"}, "spec.cohortName"),
        (CQ, {"cohortName": "all\n"}, "spec.cohortName"),
        (CQ, {"fairSharing": {"weight": "1n"}}, "spec.fairSharing.weight"),
        (
            CQ,
            {"namespaceSelector": {"matchLabels": {"a": 1}}},
            "spec.namespaceSelector.matchLabels[a]",
        ),
        (
            CQ,
            {"preemption": {"borrowWithinCohort": {"policy": "LowerPriority"}}},
            "spec.preemption.borrowWithinCohort.policy",
        ),
        (
            CQ,
            {"flavorFungibility": {"preference": "PreemptionOverBorrowing"}},
            "spec.flavorFungibility.preference",
        ),
        (
            CQ,
            checks({"name": "fleet", "onFlavors": ["l4"]}),
            "spec.admissionChecksStrategy.admissionChecks[0].onFlavors[0]",
        ),
        (COHORT, {"parentName": None}, f"{QUOTA}.lendingLimit"),
        (LQ, {"clusterQueue": None}, "spec.clusterQueue"),
        (FLAVOR, {"nodeLabels": dict.fromkeys("abcdefgh", "x")}, "spec.nodeLabels"),
        (FLAVOR, {"nodeLabels": {"gpu": "a 100"}}, "spec.nodeLabels[gpu]"),
        (FLAVOR, {"nodeLabels": None, "topologyName": "racks"}, "spec.nodeLabels"),
        (FLAVOR, {"nodeTaints": [{"key": "a", "effect": "NoSchedule"}] * 2}, "spec.nodeTaints[1]"),
        (FLAVOR, {"tolerations": [{"value": "a"}]}, "spec.tolerations[0].operator"),
        (kinds.TOPOLOGY, levels("rack", "rack"), "spec.levels[1].nodeLabel"),
        (kinds.TOPOLOGY, levels("kubernetes.io/hostname", "rack"), "spec.levels[0].nodeLabel"),
        (kinds.MULTIKUEUE_CONFIG, {"clusters": []}, "spec.clusters"),
        (kinds.MULTIKUEUE_CONFIG, {"clusters": ["a", "a"]}, "spec.clusters[1]"),
        (kinds.MULTIKUEUE_CLUSTER, {"clusterSource": {"kubeConfig": None}}, "spec.clusterSource"),
        (WORKLOAD, {"podSets": [pod_set(), pod_set(name="main")]}, "spec.podSets[1].name"),
        (WORKLOAD, {"podSets": [pod_set(minCount=2)]}, "spec.podSets[0].minCount"),
        (
            WORKLOAD,
            {"podSets": [pod_set(minCount=1), pod_set(name="b", minCount=1)]},
            "spec.podSets[1].minCount",
        ),
        (WORKLOAD, {"podSets": [{"template": {}}]}, "spec.podSets[0].template.spec"),
        (WORKLOAD, priority_class("PriorityClass") | {"priority": None}, "spec.priority"),
        (WORKLOAD, {"priority": 2**31}, "spec.priority"),
    ],
)
def test_a_broken_rule_is_refused_with_its_path(resource, patch, field):
    assert refusal(validate, resource, valid(resource, patch)).field == field


@pytest.mark.parametrize("resource", SPECS, ids=lambda resource: resource.kind)
def test_junk_in_any_field_is_accepted_or_refused_with_a_path(resource):
    refusals = []
    for spec in (each for junk in JUNK for each in spoiled(SPECS[resource], junk)):
        try:
            validate(resource, with_defaults(resource, valid(resource, spec=spec)))
        except FieldError as error:
            refusals.append(error.field)
    assert refusals
    assert all(field.startswith("spec.") for field in refusals)


def test_defaults_fill_what_is_absent_or_null_and_leave_the_original_alone():
    queue = {"spec": {"stopPolicy": None, "cohortName": None, "queueingStrategy": "StrictFIFO"}}
    assert with_defaults(CQ, queue)["spec"] == {
        "stopPolicy": "None",
        "queueingStrategy": "StrictFIFO",
        "flavorFungibility": {"whenCanBorrow": "MayStopSearch", "whenCanPreempt": "TryNextFlavor"},
        "preemption": {
            "withinClusterQueue": "Never",
            "reclaimWithinCohort": "Never",
            "borrowWithinCohort": {"policy": "Never"},
        },
    }
    assert queue["spec"]["stopPolicy"] is None


RESERVED = {"conditions": [{"type": "QuotaReserved", "status": "True"}]}
BY_CLASS = priority_class("WorkloadPriorityClass")


@pytest.mark.parametrize(
    ("resource", "base", "allowed", "refused", "field"),
    [
        (LQ, {}, {"stopPolicy": "Hold"}, {"clusterQueue": "b"}, "clusterQueue"),
        (kinds.TOPOLOGY, {}, {}, levels("rack"), "levels"),
        (
            kinds.ADMISSION_CHECK,
            {},
            {"parameters": None},
            {"controllerName": "b"},
            "controllerName",
        ),
        (FLAVOR, {"topologyName": "t"}, {"nodeTaints": []}, {"tolerations": []}, "tolerations"),
        (WORKLOAD, {}, {"active": False}, {"queueName": "b"}, "queueName"),
        (WORKLOAD, {}, {"podSets": [pod_set()]}, {"podSets": [pod_set(count=5)]}, "podSets[0]"),
        (
            WORKLOAD,
            BY_CLASS,
            priority_class("WorkloadPriorityClass", "low"),
            priority_class("PriorityClass"),
            "priorityClassRef",
        ),
    ],
)
def test_an_update_may_not_touch_what_is_frozen(resource, base, allowed, refused, field):
    old = valid(resource, base, status=RESERVED)
    validate_update(resource, old, valid(resource, base | allowed))
    error = refusal(validate_update, resource, old, valid(resource, base | refused))
    assert error.field == f"spec.{field}"
