"""What the agent generates from the nodes. No server is needed."""

from random import Random

import pytest

from multikueue.agent.core.controller import Controller
from multikueue.agent.core.generated.objects import QUEUE_NAME, TOPOLOGY_NAME
from multikueue.agent.core.generated.ratchet import Ratchet
from multikueue.agent.core.policy import Policy
from multikueue.agent.settings import Settings
from multikueue.agent.webhook import guard
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.kueue.quota_rules import check_cluster_queue
from multikueue.model.kueue.schema import TYPES
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    JOB,
    NAMESPACE,
    NODE,
    POD,
    RESOURCE_FLAVOR,
    TOPOLOGY,
    WORKLOAD_PRIORITY_CLASS,
)
from tests.hub.builders import GPU, TPU, queue
from tests.nodes.in_memory_agent import TEAM, InMemoryAgent, node, readiness

PRODUCT, SPOT = "nvidia.com/gpu.product", "cloud.google.com/gke-spot"
ZONE = "topology.kubernetes.io/zone"
WITH_QUEUE = {"queue": True}
GRACE = 300


def h100(name, marks=None, taints=(GPU,)):
    taints = [{"key": key, "effect": "NoSchedule"} for key in taints]
    return node(name, {PRODUCT: "NVIDIA-H100-80GB-HBM3"} | (marks or {}), taints, **{GPU: 8})


def tpu(name, shape):
    marks = {"gke-tpu-accelerator": "tpu-v6e-slice", "gke-tpu-topology": shape}
    return node(name, {f"cloud.google.com/{key}": x for key, x in marks.items()}, **{TPU: 4})


def levels(agent):
    return [each["nodeLabel"] for each in agent.get(TOPOLOGY, TOPOLOGY_NAME)["spec"]["levels"]]


def test_it_asks_for_nothing_when_it_is_off():
    controller = Controller(Policy(), 8)
    team = {"metadata": {"name": TEAM, "uid": "1", "resourceVersion": "1"}}
    controller.observe(NAMESPACE, ("", TEAM), team)
    assert controller.poll(0) == controller.interests.take_new() == []
    assert controller.timers.next_due() is None


def test_flavors_alone_need_no_pods_and_make_no_queue():
    agent = InMemoryAgent(h100("a"), generate={})
    assert agent.controller.node_keeper.interest.resources == (NODE,)
    assert list(agent.flavors) == ["multikueue-h100"] and not agent.api.objects[CLUSTER_QUEUE]


def test_each_kind_of_hardware_gets_a_flavor_and_its_nodes_quota():
    gpus = h100("a"), h100("b"), h100("c", {SPOT: "true"})
    others = tpu("d", "2x4"), tpu("e", "4x4"), node("f"), node("g", {SPOT: "true"})
    agent = InMemoryAgent(*gpus, *others, generate=WITH_QUEUE)
    order = ["cpu", "cpu-spot", "h100", "tpu-v6e-2x4", "tpu-v6e-4x4", "h100-spot"]
    assert list(agent.quota(GPU).items()) == list(
        zip(order, ["0", "0", "16", "0", "0", "8"], strict=True)
    )
    assert agent.quota("cpu")["h100"] == "200" and agent.quota(TPU)["tpu-v6e-4x4"] == "4"
    assert agent.flavors["multikueue-h100-spot"] == {
        "nodeLabels": {PRODUCT: "NVIDIA-H100-80GB-HBM3", SPOT: "true"},
        "tolerations": [{"key": GPU, "operator": "Exists"}],
    }
    classes = agent.api.objects[WORKLOAD_PRIORITY_CLASS].values()
    assert sorted(each["value"] for each in classes) == [100, 500, 1000]
    agent.submit("train", gpus=8)
    assert agent.flavor_of("train") == "h100" and agent.events == []


def test_what_other_pods_reserve_is_left_out_of_the_quota():
    containers = [{"name": "web", "resources": {"requests": {"cpu": 30}}}]
    service = POD.manifest("web", TEAM, spec={"nodeName": "a", "containers": containers})
    assert InMemoryAgent(node("a"), service, generate=WITH_QUEUE).quota("cpu") == {"cpu": "70"}


BLINKS = {
    "unready": (readiness(False), readiness(True)),
    "cordoned": ({"spec": {"unschedulable": True}}, {"spec": {"unschedulable": None}}),
    "no devices": ({"status": {"allocatable": {GPU: 0}}}, {"status": {"allocatable": {GPU: 8}}}),
    "no plugin": ({"status": {"allocatable": {GPU: None}}}, {"status": {"allocatable": {GPU: 8}}}),
    "no labels": ({"metadata": {"labels": {PRODUCT: None}}}, {"metadata": h100("a")["metadata"]}),
}


@pytest.mark.parametrize("off, on", BLINKS.values(), ids=BLINKS)
def test_a_node_that_blinks_causes_no_write(off, on):
    agent = InMemoryAgent(h100("a"), generate=WITH_QUEUE)
    agent.writes.clear()
    for _ in range(3):
        agent.edit(NODE, "a", off)
        agent.wait(GRACE - 10)
        agent.edit(NODE, "a", on)
    agent.wait(2 * GRACE)
    assert agent.writes == []


def test_quota_rises_at_once_and_falls_after_the_grace_even_over_a_restart():
    agent = InMemoryAgent(h100("a"), generate=WITH_QUEUE)
    agent.put(h100("b"))
    assert agent.quota(GPU) == {"h100": "16"}
    agent.remove(NODE, "a")
    agent.writes.clear()
    agent.restart()
    agent.wait(GRACE - 10)
    assert agent.writes == []
    agent.wait(20)
    assert agent.quota(GPU) == {"h100": "8"}


def test_a_flavor_outlasts_its_nodes_while_a_workload_or_a_queue_has_it():
    agent = InMemoryAgent(h100("a"), node("b"), generate=WITH_QUEUE)
    agent.submit("train", gpus=8)
    agent.remove(NODE, "a")
    agent.wait(2 * GRACE)
    assert agent.quota(GPU) == {"cpu": "0", "h100": "0"} and agent.flavor_of("train") == "h100"
    agent.put(CLUSTER_QUEUE.manifest("own", spec=queue(gpus={"multikueue-h100": 8})))
    agent.remove(JOB, "train", TEAM)
    agent.wait(5)
    assert agent.quota("cpu") == {"cpu": "100"} and "multikueue-h100" in agent.flavors
    agent.remove(CLUSTER_QUEUE, "own")
    assert list(agent.flavors) == ["multikueue-cpu"]


def test_what_it_did_not_generate_is_left_as_it_is():
    flavors = [RESOURCE_FLAVOR.manifest(name, spec={}) for name in ("multikueue-h100", "aks-cpu")]
    theirs = CLUSTER_QUEUE.manifest(QUEUE_NAME, spec=queue(gpus={"aks-cpu": 1}))
    agent = InMemoryAgent(h100("a"), *flavors, theirs, generate=WITH_QUEUE)
    agent.wait(2 * GRACE)
    (own,) = agent.flavors.keys() - {"multikueue-h100", "aks-cpu"}
    assert own.startswith("multikueue-h100-") and agent.flavors["multikueue-h100"] == {}
    assert agent.get(CLUSTER_QUEUE, QUEUE_NAME)["spec"] == theirs["spec"]
    assert agent.events == [f"The agent did not generate {QUEUE_NAME}, and leaves it as it is"]


def test_an_edit_that_got_past_the_guard_is_undone_but_for_the_admins_fields():
    agent = InMemoryAgent(h100("a"), generate=WITH_QUEUE)
    agent.edit(CLUSTER_QUEUE, QUEUE_NAME, {"spec": {"stopPolicy": "Hold", "resourceGroups": []}})
    agent.remove(WORKLOAD_PRIORITY_CLASS, "multikueue-low")
    assert agent.quota(GPU) == {"h100": "8"} and agent.get(
        WORKLOAD_PRIORITY_CLASS, "multikueue-low"
    )
    assert agent.get(CLUSTER_QUEUE, QUEUE_NAME)["spec"]["stopPolicy"] == "Hold"


def test_a_second_spelling_of_a_model_does_not_rename_the_first():
    agent = InMemoryAgent(h100("a"), generate=WITH_QUEUE)
    first = agent.flavors["multikueue-h100"]
    agent.put(h100("b", {"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"}))
    assert agent.flavors["multikueue-h100"] == first and len(agent.flavors) == 2


def test_nodes_with_missing_labels_or_strange_taints_are_named_once():
    nodes = node("plain", **{GPU: 4}), h100("sick", taints=["repair"]), h100("good", {ZONE: "a"})
    agent = InMemoryAgent(
        *nodes, generate=WITH_QUEUE | {"topologyLevels": [ZONE, "example.com/rak"]}
    )
    agent.put(node("more", {ZONE: "a"}))
    assert agent.quota(GPU) == {"cpu": "0", "h100": "8", "other-nvidia-com-gpu": "4"}
    starts = [
        "No node has the label example.com/rak",
        f"Nodes plain have {GPU}, and no label that names its model",
        f"Nodes plain lack the label {ZONE}",
        "Nodes sick are not counted while generate.tolerate lacks their repair",
    ]
    assert all(map(str.startswith, sorted(agent.events), starts)) and len(agent.events) == 4


def valid(agent):
    """The agent's API has no schema."""
    for flavor in agent.api.objects[RESOURCE_FLAVOR].values():
        decode({"spec": flavor["spec"]}, TYPES[RESOURCE_FLAVOR])
    spec = agent.get(CLUSTER_QUEUE, QUEUE_NAME)["spec"]
    check_cluster_queue(decode({"spec": spec}, TYPES[CLUSTER_QUEUE]))
    return spec["resourceGroups"][0]


POOLS = [f"example.com/pool-{number}" for number in range(9)]


def test_nodes_whose_taints_do_not_fit_in_their_flavor_are_named_and_not_counted():
    nodes = [h100(f"n{number}", taints=[key]) for number, key in enumerate([*POOLS, POOLS[-1]])]
    agent = InMemoryAgent(
        *nodes, h100("all", taints=POOLS), generate=WITH_QUEUE | {"tolerate": POOLS}
    )
    assert valid(agent) and agent.quota(GPU) == {"h100": "72"}
    assert agent.events == [
        "Nodes all, n7 are not counted, since their flavor can tolerate only 8 taints"
    ]


def test_a_toleration_that_no_node_needs_gives_way_to_a_new_one():
    agent = InMemoryAgent(h100("a", taints=POOLS[:8]), generate=WITH_QUEUE | {"tolerate": POOLS})
    agent.edit(NODE, "a", {"spec": {"taints": [{"key": POOLS[8], "effect": "NoSchedule"}]}})
    tolerated = [each["key"] for each in agent.flavors["multikueue-h100"]["tolerations"]]
    assert valid(agent) and POOLS[8] in tolerated and agent.events == []


@pytest.mark.parametrize(
    ("shapes", "others", "flavors", "resources"), [(1, 70, 2, 64), (15, 40, 16, 32), (70, 0, 64, 4)]
)
def test_a_queue_too_large_for_the_schema_keeps_what_matters(shapes, others, flavors, resources):
    plain = node("plain", **{f"example.com/card-{number}": 1 for number in range(others)})
    agent = InMemoryAgent(
        plain, *(tpu(f"t{n}", f"2x{n}") for n in range(shapes)), generate=WITH_QUEUE
    )
    group = valid(agent)
    assert (len(group["flavors"]), len(group["coveredResources"])) == (flavors, resources)
    assert {"cpu", "memory", TPU} <= {*group["coveredResources"]}
    [event] = agent.events
    assert "get no quota for their" in event and "only 64 flavors" in event


def test_the_topology_keeps_its_first_levels_unless_others_are_set():
    agent = InMemoryAgent(h100("a", {ZONE: "a"}), generate={})
    agent.put(node("b"))
    assert levels(agent) == [ZONE, "kubernetes.io/hostname"]
    agent.restart(generate={"topologyLevels": ["kubernetes.io/hostname"]})
    assert levels(agent) == ["kubernetes.io/hostname"]


def test_with_topology_aware_flavors_a_plain_job_is_placed_beside_lent_ones():
    agent = InMemoryAgent(h100("a"), generate=WITH_QUEUE | {"topologyAware": True}, colocation={})
    agent.submit("train", gpus=8)
    assert agent.flavors["multikueue-h100"]["topologyName"] == TOPOLOGY_NAME
    assert agent.flavor_of("train") == "h100"


@pytest.mark.parametrize("seed", range(20))
def test_a_ratchet_covers_what_is_there_and_falls_only_below_what_was_long_absent(seed):
    dice, ratchet, seen, pair = Random(seed), Ratchet(10, {}), [], ("flavor", "cpu")
    for now in range(200):
        seen.append(dice.randrange(9) if not seen or dice.random() < 0.15 else seen[-1])
        ratchet.follow({pair: seen[-1]}, now)
        assert max(seen[-10:]) <= ratchet.amounts[pair] <= max(seen[-22:])


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"generate": {"topologyLevels": ["a b"]}}, "'a b' is not a valid key"),
        ({"generate": {"topologyLevels": ["a", "a"]}}, "must all differ"),
        ({"colocation": {"profiles": [{}]}}, "needs namespaces or labels"),
        ({"colocation": {"profiles": [{"labels": {"a": "?"}}]}}, "not a valid label value"),
        ({"colocation": {"profiles": [{"namespaces": ["a"], "tier": "free"}]}}, "'free'"),
        ({"colocation": {"cpuPercent": 120}}, "cpuPercent"),
        ({"colocation": {"interval": "0s"}}, "interval <= shortWindow"),
        ({"colocation": {"staleAfter": "1m"}}, "twice the interval"),
        ({"colocation": {}, "webhook": {"enabled": False}}, "needs the webhook"),
    ],
)
def test_a_bad_setting_is_named(settings, words):
    with pytest.raises(FieldError, match=words):
        decode(settings, Settings)


def test_topology_aware_flavors_need_no_telling_label_and_keep_their_names():
    agent = InMemoryAgent(node("a"), generate=WITH_QUEUE)
    agent.restart(generate=WITH_QUEUE | {"topologyAware": True})
    agent.wait(5)
    agent.submit("job")
    assert list(agent.flavors) == ["multikueue-cpu"] and agent.flavor_of("job") == "cpu"
    assert agent.flavors["multikueue-cpu"]["topologyName"] == TOPOLOGY_NAME


def test_a_flavor_that_names_a_topology_is_made_anew_once_no_workload_has_it():
    agent = InMemoryAgent(h100("a", taints=()), generate=WITH_QUEUE | {"topologyAware": True})
    agent.submit("train", gpus=8)
    agent.put(h100("b"))
    assert "tolerations" not in agent.flavors["multikueue-h100"]
    assert "once no Workload has it" in agent.events[0]
    agent.remove(JOB, "train", TEAM)
    agent.wait(5)
    assert agent.flavors["multikueue-h100"]["tolerations"] == [{"key": GPU, "operator": "Exists"}]
    agent.submit("both", gpus=8)
    assert agent.flavor_of("both") == "h100"


@pytest.mark.parametrize(
    "settings, guarded",
    [
        ({"generate": WITH_QUEUE}, "topologies workloadpriorityclasses clusterqueues"),
        ({"generate": {}}, "topologies workloadpriorityclasses"),
        ({"colocation": {}}, "cohorts"),
    ],
)
def test_only_what_is_still_generated_is_guarded(settings, guarded):
    (rule,) = guard.hook("agent", decode(settings, Policy))["rules"]
    assert rule["resources"] == ["resourceflavors", *guarded.split()]
