"""The pods that run on lent capacity, and the jobs that cannot have it. No server is needed."""

import base64
import json

import jsonpatch
import pytest

from multikueue.agent.core.generated import objects
from multikueue.agent.core.pods.census import requests_of
from multikueue.agent.webhook import rules
from multikueue.agent.webhook.borrowers import as_borrower
from multikueue.model import labels
from multikueue.model.hardware.colocation import COHORT_NAME
from multikueue.model.kinds.gates import is_gated
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import merge_patch
from multikueue.model.pods.pod_sets import read_pod_set
from multikueue.model.resources import CLUSTER_QUEUE, LIMIT_RANGE
from tests.hub.builders import group
from tests.nodes.in_memory_agent import BATCH, BATCH_CPU, TEAM, InMemoryAgent, lending, node

PIN = {"nodeSelector": {labels.COLOCATION: "batch"}}


def container(name="main", request=None, limit=None, **fields):
    amounts = {"requests": request, "limits": limit}
    resources = {field: {"cpu": amount} for field, amount in amounts.items() if amount}
    return {"name": name, "resources": resources} | fields


def whole(request, limit=None):
    return {"resources": container("", request, limit)["resources"]}


def limit_range(**rules):
    return LIMIT_RANGE.manifest("bounds", TEAM, spec={"limits": [{"type": "Container"} | rules]})


SPECS = {
    "plain": {"containers": [container("a", "1500m", "2"), container("b")]},
    "init": {"containers": [container("a", "1")], "initContainers": [container("i", "3")]},
    "pod-level": {"containers": [container("a"), container("b")]} | whole("4", "6"),
    "pod-level above a limit": {"containers": [container("a", "1", "1")]} | whole("4"),
    "pod-level with a sidecar": whole("4")
    | {
        "containers": [container("a", "1")],
        "initContainers": [container("s", "1", restartPolicy="Always"), container("i", "2")],
    },
}


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_a_borrower_asks_for_as_much_in_lent_resources_and_is_charged_as_before(spec):
    pod = {"metadata": {}, "spec": spec | PIN}
    borrower, before = as_borrower(pod), read_pod_set(pod, "")

    assert dict(requests_of(borrower["spec"])) == {"cpu": 0, BATCH_CPU: before.requests[0][1]}
    assert read_pod_set(borrower, "") == before
    assert as_borrower(merge_patch(borrower, {"spec": PIN})) == borrower


def test_a_pods_limit_becomes_its_containers_and_koordinators_daemon_is_told():
    pod = as_borrower({"metadata": {}, "spec": SPECS["pod-level"] | PIN})
    assert pod["spec"]["resources"] == {"requests": {"cpu": "0"}, "limits": {"cpu": "0"}}
    note = pod["metadata"]["annotations"]["node.koordinator.sh/extended-resource-spec"]
    assert json.loads(note)["containers"] == {
        "a": {"requests": {BATCH_CPU: "4000"}, "limits": {BATCH_CPU: "6000"}},
        "b": {"requests": {BATCH_CPU: "0"}, "limits": {BATCH_CPU: "6000"}},
    }


def test_a_borrower_is_still_held_to_a_limit_ranges_maximum():
    pod = as_borrower({"metadata": {}, "spec": SPECS["plain"] | PIN})
    found = read_pod_set(pod, "", limit_ranges=[limit_range(max={"cpu": "1"})])
    assert "above the maximum" in found.unschedulable


@pytest.mark.parametrize(
    ("rule", "flavor"), [("default", "batch"), ("min", "cpu"), ("maxLimitRequestRatio", "cpu")]
)
def test_a_job_borrows_unless_a_limit_range_would_refuse_its_pods(rule, flavor):
    agent = lending()
    agent.put(limit_range(**{rule: {"cpu": "1"}}))
    agent.measure(6, a=20)
    agent.submit("free", marks=BATCH)
    agent.submit("pinned", pod=PIN)
    assert agent.flavor_of("free") == flavor
    assert agent.flavor_of("pinned") == ("batch" if flavor == "batch" else None)


def test_with_colocation_off_borrowers_leave_and_quota_that_is_left_behind_is_not_lent():
    agent = lending()
    agent.measure(6, a=20)
    agent.submit("running", 10, marks=BATCH, on="a")

    agent.restart(generate=None)
    agent.submit("pinned", pod=PIN)

    assert agent.quota("cpu")["batch"] == "40"
    assert agent.eviction_of("running").endswith("Colocation has been turned off")
    assert (agent.flavor_of("running"), agent.flavor_of("pinned")) == ("cpu", None)


def test_a_job_that_selects_a_tier_waits_until_its_queue_lists_that_flavor():
    def quotas(flavors):
        return {"resourceGroups": [group("cpu", flavors)]}

    spec = {"namespaceSelector": {}, "cohortName": COHORT_NAME, "queueingStrategy": "StrictFIFO"}
    queue = CLUSTER_QUEUE.manifest(objects.QUEUE_NAME, spec=spec | quotas({"own": 50}))
    agent = InMemoryAgent(node("a"), objects.flavor("own", {}), queue, colocation={})
    agent.measure(6, a=20)
    agent.submit("pinned", pod=PIN)
    agent.submit("behind")
    assert (agent.flavor_of("pinned"), agent.flavor_of("behind")) == (None, "own")
    assert agent.why("pinned").endswith("multikueue-nodes has no flavor multikueue-batch")

    both = quotas({"multikueue-batch": 0, "own": 50})
    agent.edit(CLUSTER_QUEUE, objects.QUEUE_NAME, {"spec": both})

    assert agent.flavor_of("pinned") == "batch"


@pytest.mark.parametrize("tier", ["Batch", "cpu", "true"])
def test_a_tier_that_does_not_exist_is_named_and_takes_no_quota(tier):
    agent = lending()
    agent.measure(6, a=20)
    agent.submit("typo", pod={"nodeSelector": {labels.COLOCATION: tier}})
    assert agent.flavor_of("typo") is None
    assert agent.why("typo").endswith(f"tier {tier}, and the tiers are batch and mid")


@pytest.mark.parametrize(
    ("owner", "waits"), [(None, True), ("apps/v1 ReplicaSet", True), ("batch/v1 Job", False)]
)
def test_one_answer_both_lends_to_a_queued_pod_and_gates_it(owner, waits):
    """With colocation off, only the hook that gates is asked."""
    metadata = {"labels": {labels.QUEUE_NAME: "main"}}
    if owner:
        version, kind = owner.split()
        metadata["ownerReferences"] = [{"apiVersion": version, "kind": kind, "controller": True}]
    pod = {"metadata": metadata, "spec": SPECS["plain"] | PIN}

    answer = rules.review(KINDS, {"uid": "", "kind": {"group": "", "kind": "Pod"}, "object": pod})

    made = jsonpatch.apply_patch(pod, json.loads(base64.b64decode(answer["patch"])))
    assert (is_gated(made), dict(requests_of(made["spec"]))[BATCH_CPU]) == (waits, 1500)
