"""Admission onto nodes: what is booked, who is preempted, and what a waiting Workload is told."""

import random
from collections import Counter

import pytest

from multikueue.model.conditions import condition, is_true
from multikueue.model.kueue import provisioning
from multikueue.model.kueue.topology_assignments import Site, encode_site, sites_of
from multikueue.model.labels import HOSTNAME
from multikueue.model.objects import key_of
from multikueue.model.resources import ADMISSION_CHECK, NODE, POD, RESOURCE_FLAVOR, WORKLOAD
from tests.agent.builders import GPU
from tests.topology.builders import (
    RACK,
    bound_pod,
    flavor,
    node,
    pod_set,
    queue,
    racks,
    topology,
    workload,
)
from tests.topology.in_memory_agent import InMemoryAgent
from tests.topology.scenarios import Scenario

PREEMPTS = {"withinClusterQueue": "LowerPriority"}


def cluster(*more, **queue_spec):
    return InMemoryAgent(topology(), flavor(), queue(**queue_spec), *more)


def test_nodes_and_pods_are_watched_only_once_a_flavor_has_a_topology():
    agent = InMemoryAgent(topology(), flavor(topology=None), queue(), racks(a=1))
    assert agent.submit("plain", pod_set()) == {}
    assert agent.watched.isdisjoint([NODE, POD])

    agent.edit(RESOURCE_FLAVOR, "gpu", spec={"topologyName": "racks"})

    assert agent.submit("placed", pod_set()) == {"a0": 1}
    assert agent.watched >= {NODE, POD}


@pytest.mark.parametrize(
    ("request_", "why"),
    [
        ({"required": "row"}, f"its Topology has no level row, only {RACK}, {HOSTNAME}"),
        ({"podSetSliceRequiredTopology": "row", "podSetSliceSize": 1}, "has no level row"),
        ({"podSetSliceRequiredTopology": RACK}, "topologyRequest.podSetSliceSize"),
        (
            {"required": HOSTNAME, "podSetSliceRequiredTopology": RACK, "podSetSliceSize": 1},
            f"the slices' level {RACK} is wider than the pods' level {HOSTNAME}",
        ),
    ],
)
def test_a_request_that_the_topology_cannot_serve_is_told_why(request_, why):
    agent = cluster(racks(a=1))
    assert agent.submit("train", pod_set(**request_)) is None
    assert why in agent.why("train")


def test_the_reason_names_the_nodes_that_do_not_count_until_they_do():
    tainted = node("t", labels={RACK: "a"}, taints=[{"key": "held", "effect": "NoSchedule"}])
    agent = cluster(racks(a=1), [node(f"bare{i}") for i in range(5)], tainted)

    assert agent.submit("train", pod_set(2, required=RACK)) is None
    assert agent.why("train") == (
        f"flavor gpu has the quota, but Topology racks has room for 1 of 2 pods within one {RACK}"
        f" (not counting nodes bare0, bare1, bare2 and 2 more with no label {RACK},"
        " and node t with the untolerated taint held:NoSchedule)"
    )

    agent.edit(NODE, "bare3", metadata={"labels": {RACK: "a"}})
    assert agent.where("train") == {"a0": 1, "bare3": 1}


def test_a_flavor_with_no_nodes_names_its_labels():
    agent = cluster()
    assert agent.submit("train", pod_set()) is None
    assert "no node has the flavor's labels example.com/pool=gpu" in agent.why("train")


def test_without_the_right_to_read_nodes_it_says_so_and_admits_the_rest():
    agent = cluster(racks(a=1), flavor("plain", None), queue("other", ["plain"]))
    agent.restart(obstacle="nodes is forbidden")

    assert agent.submit("placed", pod_set()) is None
    assert agent.why("placed") == "the nodes are not known: nodes is forbidden"
    assert agent.submit("plain", pod_set(), queue="other") == {}


def test_in_a_mixed_queue_only_those_that_ask_get_the_flavor_with_a_topology():
    agent = cluster(racks(a=2), flavor("plain", None), flavors=["gpu", "plain"])
    assert agent.submit("plain", pod_set()) == {}
    assert agent.submit("placed", pod_set(2, unconstrained=True)) == {"a0": 1, "a1": 1}
    assert agent.submit("late", pod_set(unconstrained=True)) is None


def test_an_affinity_can_name_a_node():
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a1"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    wish = {"affinity": {"nodeAffinity": required}}
    assert cluster(racks(a=3)).submit("train", pod_set(pod=wish)) == {"a1": 1}


def test_a_last_slice_that_is_short_is_placed_too():
    slices = {"podSetSliceRequiredTopology": RACK, "podSetSliceSize": 2}
    placed = cluster(racks(a=3, b=2)).submit("train", pod_set(3, **slices))
    assert placed == {"a0": 1, "a1": 1, "b0": 1}


def test_partial_admission_shrinks_to_the_largest_rack():
    elastic = pod_set(5, required=RACK) | {"minCount": 2}
    assert cluster(racks(a=2, b=3)).submit("train", elastic) == {"b0": 1, "b1": 1, "b2": 1}


@pytest.mark.parametrize("ends", [True, False])
def test_other_pods_take_room_until_they_end_or_go(ends):
    agent = cluster(racks(a=1), bound_pod("service", "a0", 1))
    assert agent.submit("train", pod_set()) is None

    if ends:
        agent.edit(POD, "service", status={"phase": "Succeeded"})
    else:
        agent.delete(POD, "service")

    assert agent.where("train") == {"a0": 1}


def test_queues_of_different_trees_share_the_nodes():
    agent = cluster(racks(a=1, b=1), queue("second"), queue("third"))
    names = ("main", "second", "third")
    agent.put(*(workload(name, pod_set(), queue=name) for name in names))
    assert list(map(agent.where, names)) == [{"a0": 1}, {"b0": 1}, None]

    agent.delete(WORKLOAD, "main")

    assert agent.where("third") == {"a0": 1}


def test_preemption_frees_one_rack_and_keeps_it_from_other_queues():
    agent = cluster(racks(a=2, b=2), queue("other"), preemption=PREEMPTS)
    for name, priority in (("a0", 0), ("a1", 0), ("b0", 9), ("b1", 0)):
        assert agent.submit(name, pod_set(), priority=priority) == {name: 1}

    assert agent.submit("urgent", pod_set(2, required=RACK), priority=5) is None
    assert agent.evicted() == ["a0", "a1"]
    agent.delete(WORKLOAD, "a0")
    assert agent.submit("passer-by", pod_set(), queue="other") is None
    agent.delete(WORKLOAD, "a1")

    assert agent.where("urgent") == {"a0": 1, "a1": 1}
    assert agent.evicted() == []


def test_one_that_is_short_of_quota_preempts_once_a_new_node_makes_that_worth_it():
    agent = cluster(racks(a=1), gpus=16, preemption=PREEMPTS)
    agent.submit("low", pod_set())
    agent.submit("urgent", pod_set(2, required=RACK), priority=5)
    assert agent.evicted() == []

    agent.put(node("a1", labels={RACK: "a"}))

    assert agent.evicted() == ["low"]


def test_a_blocked_strict_head_keeps_its_rack_until_it_leaves():
    agent = cluster(racks(a=2), queue("other"), queueingStrategy="StrictFIFO")
    agent.submit("small", pod_set())
    agent.submit("large", pod_set(2, required=RACK))
    assert agent.submit("later", pod_set(), queue="other") is None

    agent.delete(WORKLOAD, "large")

    assert agent.where("later") == {"a1": 1}


def test_provisioned_pods_are_placed_once_their_own_nodes_have_come():
    active = {"conditions": [condition("Active", True, "Active", "", 0)]}
    spec = {"controllerName": provisioning.CONTROLLER}
    checks = {"admissionChecks": [{"name": "nodes"}]}
    check = ADMISSION_CHECK.manifest("nodes", spec=spec, status=active)
    agent = InMemoryAgent()
    agent.withholds = lambda request: request.resource is ADMISSION_CHECK  # so it stays active
    agent.put(topology(), flavor(), queue(admissionChecksStrategy=checks), check, racks(old=2))
    assert agent.submit("train", pod_set(2, required=RACK)) is None

    def admitted_part():
        return agent.get(WORKLOAD, "train")["status"]["admission"]["podSetAssignments"][0]

    assert admitted_part()["delayedTopologyRequest"] == "Pending"
    [state] = agent.get(WORKLOAD, "train")["status"]["admissionChecks"]
    ready = {"state": "Ready", "podSetUpdates": [{"name": "main", "nodeSelector": {RACK: "new"}}]}
    agent.edit(WORKLOAD, "train", status={"admissionChecks": [state | ready]})
    assert "room for 0 of 2 pods" in agent.why("train", "Admitted")

    agent.put(racks(new=2))

    assert agent.where("train") == {"new0": 1, "new1": 1}
    assert admitted_part()["delayedTopologyRequest"] == "Ready"


@pytest.mark.parametrize("seed", range(1000, 1030))
def test_no_host_is_overbooked_and_a_restart_changes_nothing(seed):
    scenario = Scenario(seed)
    agent = InMemoryAgent(*scenario.objects, namespace=scenario.name)
    for round_ in range(3):
        agent.put(*(scenario.workload(f"w{round_}-{i}") for i in range(5)))
        while evicted := agent.evicted():
            agent.delete(WORKLOAD, *evicted)
        placed = _gpus_by_host(agent)

        agent.restart()

        assert _gpus_by_host(agent) == placed
        assert not agent.evicted()
        for host, gpus in placed.items():
            assert gpus <= int(agent.get(NODE, host)["status"]["allocatable"][GPU])


def _gpus_by_host(agent):
    gpus = Counter()
    for (resource, _), obj in agent.objects.items():
        if resource is WORKLOAD and is_true(obj, "Admitted"):
            sites = sites_of(obj["status"]["admission"])
            for each in obj["spec"]["podSets"]:
                site, [container] = sites[each["name"]], each["template"]["spec"]["containers"]
                assert sum(pods for _, pods in site.pods) == each["count"], key_of(obj)
                for host, (_, pods) in zip(site.hosts, site.pods, strict=False):
                    gpus[host] += pods * int(container["resources"].get("limits", {}).get(GPU, 0))
    return gpus


def test_an_assignment_is_written_in_kueues_format():
    pods = ((("b", "pool-10-x"), 4), (("b", "pool-12-x"), 2))
    spelled = {"prefix": "pool-1", "roots": ["0", "2"], "suffix": "-x"}
    only = {
        "domainCount": 2,
        "valuesPerLevel": [{"universal": "b"}, {"individual": spelled}],
        "podCounts": {"individual": [4, 2]},
    }
    assert encode_site(Site(("x", "y"), pods)) == {"levels": ["x", "y"], "slices": [only]}


def test_any_assignment_is_read_back_as_it_was():
    dice = random.Random(0)
    for _ in range(500):
        names = {"".join(dice.choices("ab", k=dice.randint(0, 4))) for _ in range(3)}
        site = Site((RACK,), tuple(((name,), dice.randint(1, 2)) for name in sorted(names)))
        part = {"name": "main", "topologyAssignment": encode_site(site)}
        assert sites_of({"podSetAssignments": [part]}) == {"main": site}


def test_a_group_goes_on_to_the_next_flavor_although_its_leader_asks_for_no_gpus():
    flavors = flavor("small", labels={RACK: "a"}), flavor("large", labels={RACK: "b"})
    agent = InMemoryAgent(topology(), *flavors, queue(flavors=("small", "large")), racks(a=1, b=2))
    pair = {"required": RACK, "podSetGroupName": "pair"}
    placed = agent.submit("train", pod_set(1, 0, "leader", cpu=1, **pair), pod_set(2, **pair))
    assert placed == {"b0": 1, "b1": 1}
