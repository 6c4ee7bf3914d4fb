"""Gated pods and their ranks, and what follows when a node fails."""

import pytest

from multikueue.model.conditions import find_condition
from multikueue.model.labels import HOSTNAME, POD_INDEX_OFFSET
from multikueue.model.resources import NODE, POD, WORKLOAD
from tests.topology.builders import RACK, flavor, node, pod_set, queue, racks, topology
from tests.topology.in_memory_agent import INDEX, InMemoryAgent

GROUP = "example.com/group"


def running(count=2, rack_sizes=None, **request):
    """The Workload `train`, by default in a rack that has one node to spare."""
    agent = InMemoryAgent(
        topology(), flavor(), queue(), racks(**rack_sizes or {"a": count + 1, "b": 9})
    )
    assert agent.submit(
        "train", pod_set(count, podIndexLabel=INDEX, **request or {"required": RACK})
    )
    return agent


def test_each_rank_gets_its_own_place_in_whatever_order_the_pods_come():
    agent = running(3)
    agent.add_pods("train", x=2)
    agent.add_pods("train", y=0, z=1)
    assert agent.hosts("x", "y", "z") == ["a2", "a0", "a1"]


def test_ranks_run_on_through_the_groups_of_a_pod_set():
    agent = running(4, required=RACK, subGroupIndexLabel=GROUP, subGroupCount=2)
    agent.add_pods("train", x={GROUP: 1, INDEX: 0}, y={GROUP: 0, INDEX: 1})
    assert agent.hosts("x", "y") == ["a2", "a1"]


@pytest.mark.parametrize("by", ["leader", "annotation"])
def test_workers_are_numbered_on_from_an_offset(by):
    request = {"required": RACK, "podIndexLabel": INDEX}
    pod_sets = [pod_set(2, **request)]
    if by == "leader":
        request["podSetGroupName"] = "pair"
        pod_sets = [pod_set(1, 0, "leader", **request), pod_set(2, **request)]
    else:
        pod_sets[0]["template"]["metadata"] = {"annotations": {POD_INDEX_OFFSET: "1"}}
    agent = InMemoryAgent(topology(), flavor(), queue(), racks(a=2))
    agent.submit("train", *pod_sets)

    agent.add_pods("train", last=2)

    assert agent.hosts("last") == ["a1"]


@pytest.mark.parametrize("ranks", [(None, None, None), (1, 1, 1), (7, 8, 9), ("x", "y", "z")])
def test_without_usable_ranks_pods_fill_the_vacancies_and_no_more(ranks):
    agent = running()
    agent.add_pods("train", **dict(zip("xyz", ranks, strict=True)))
    assert agent.hosts("x", "y", "z") == ["a0", "a1", None]

    agent.edit(POD, "x", status={"phase": "Succeeded"})

    assert agent.hosts("z") == ["a0"]


def test_a_place_stays_taken_while_the_write_for_it_is_unanswered():
    agent = running()
    agent.withholds = lambda request: request.key[1] == "late"
    agent.add_pods("train", late=None)
    agent.add_pods("train", early=None, extra=None)

    agent.serve(*agent.withheld)

    assert agent.hosts("late", "early", "extra") == ["a0", "a1", None]


def test_a_restart_moves_no_pod_and_ungates_the_rest():
    agent = running()
    agent.add_pods("train", y=None)
    agent.withholds = lambda request: request.resource is POD
    agent.add_pods("train", x=None)
    agent.withholds = lambda _: False

    agent.restart()

    assert agent.hosts("y", "x") == ["a0", "a1"]


def test_an_unready_node_is_replaced_within_the_rack_once_its_pods_have_stopped():
    agent = running()
    agent.add_pods("train", first=0, second=1)
    agent.bind("first", "second")
    agent.set_ready("a0", False)
    assert agent.where("train") == {"a0": 1, "a1": 1}

    agent.edit(POD, "first", metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"})
    agent.add_pods("train", again=0)

    assert agent.where("train") == {"a1": 1, "a2": 1}
    assert agent.hosts("second", "again") == ["a1", "a2"]
    recorded = [
        w.body["status"].get("unhealthyNodes") for w in agent.writes if w.resource is WORKLOAD
    ]
    assert recorded[-2:] == [[{"name": "a0"}], None]


def test_a_pod_that_waits_for_a_tainted_node_is_ended_so_that_its_job_makes_another():
    agent = running()
    agent.add_pods("train", first=0, second=1)

    agent.edit(NODE, "a1", spec={"taints": [{"key": "repair", "effect": "NoSchedule"}]})

    assert agent.where("train") == {"a0": 1, "a2": 1}
    assert agent.get(POD, "second")["status"]["phase"] == "Failed"
    assert "status" not in agent.get(POD, "first")


def test_a_broken_slice_is_made_whole_in_its_own_rack():
    slices = {"podSetSliceRequiredTopology": RACK, "podSetSliceSize": 2}
    agent = running(4, {"a": 1, "b": 3, "c": 3}, **slices)
    agent.delete(NODE, "c0")
    assert agent.where("train") == {"b0": 1, "b1": 1, "c1": 1, "c2": 1}


def is_replacement(request):
    return "unhealthyNodes" not in request.body["status"]


def test_a_replacement_is_booked_before_it_is_stored():
    agent = running(rack_sizes={"a": 3})
    agent.withholds = lambda request: request.key[1] == "train" and is_replacement(request)
    agent.delete(NODE, "a0")

    assert agent.submit("other", pod_set()) is None
    agent.serve(*agent.withheld)
    assert agent.where("train") == {"a1": 1, "a2": 1}


@pytest.mark.parametrize(
    ("failed", "why"),
    [
        (
            ["a0"],
            f"Node a0 has failed, and cannot be replaced: {RACK} a has room for 0 of its 1 pods",
        ),
        (["a0", "a1"], "Nodes a0, a1 have failed"),
    ],
)
def test_it_is_evicted_if_the_rack_has_no_spare_or_two_nodes_fail(failed, why):
    agent = running(rack_sizes={"a": 2, "b": 3})
    agent.delete(NODE, *failed)
    evicted = find_condition(agent.get(WORKLOAD, "train"), "Evicted")
    assert (evicted["reason"], evicted["message"]) == ("NodeFailures", why)


def test_a_node_that_went_while_the_agent_was_down_is_replaced_but_not_one_it_cannot_see():
    agent = running()
    agent.restart(obstacle="nodes is forbidden")
    agent.delete(NODE, "a0")
    assert agent.where("train") == {"a0": 1, "a1": 1}

    agent.restart()

    assert agent.where("train") == {"a1": 1, "a2": 1}


@pytest.mark.parametrize("idle", [["a0"], ["a0", "a1"]])
def test_nodes_whose_pods_have_succeeded_may_go_until_a_pod_needs_one(idle):
    agent = running(3, {"a": 3})
    agent.add_pods("train", a0=0, a1=1, a2=2)
    agent.bind("a0", "a1", "a2")
    for name in idle:
        agent.edit(POD, name, status={"phase": "Succeeded"})
    done = [{"name": "main", "count": len(idle)}]
    agent.edit(WORKLOAD, "train", status={"reclaimablePods": done})

    agent.delete(NODE, *idle)
    agent.restart()
    assert agent.evicted() == []

    agent.add_pods("train", again=0)
    assert agent.evicted() == ["train"]


def nearly_done(count, nodes, *done, **request):
    """Pod `p0` has rank 0, and so on. Those of the ranks `done` have succeeded."""
    agent, pods = running(count, nodes, **request), {f"p{rank}": rank for rank in range(count)}
    agent.add_pods("train", **pods)
    agent.bind(*pods)
    for rank in done:
        agent.edit(POD, f"p{rank}", status={"phase": "Succeeded"})
    agent.edit(
        WORKLOAD, "train", status={"reclaimablePods": [{"name": "main", "count": len(done)}]}
    )
    return agent


def fail_under(agent, rank):
    agent.delete(NODE, *agent.hosts(f"p{rank}"))
    agent.delete(POD, f"p{rank}")
    agent.add_pods("train", again=rank)


@pytest.mark.parametrize("when", ["before", "after", "at once"])
def test_a_busy_node_is_replaced_by_the_one_spare_although_an_idle_node_has_gone(when):
    """`when` says when the spare joins, or that the agent finds both nodes gone."""
    agent, spare = nearly_done(3, {"a": 3}, 0), node("a3", 8, {RACK: "a"})
    if when == "at once":
        agent.restart(obstacle="nodes is forbidden")
    if when == "before":
        agent.put(spare)
    agent.delete(NODE, "a0")
    if when != "before":
        agent.put(spare)

    fail_under(agent, 1)
    agent.restart()

    assert agent.evicted() == []
    assert agent.where("train") == {"a2": 1, "a3": 1}
    assert agent.hosts("again", "p2") == ["a3", "a2"]


def test_with_no_spare_a_pod_takes_the_place_of_one_that_has_succeeded():
    agent = nearly_done(2, {"a": 2}, 0)
    fail_under(agent, 1)
    assert (agent.evicted(), agent.hosts("again")) == ([], ["a0"])


def test_a_pod_that_has_succeeded_excuses_only_one_node():
    agent = nearly_done(3, {"a": 3}, 0)
    agent.delete(NODE, "a0")
    fail_under(agent, 1)
    assert agent.evicted() == ["train"]


def test_no_pod_takes_a_place_in_another_slice():
    slices = {"podSetSliceRequiredTopology": RACK, "podSetSliceSize": 2}
    agent = nearly_done(4, {"a": 2, "b": 2}, 0, 1, **slices)
    fail_under(agent, 3)
    assert agent.evicted() == ["train"]


def test_the_nodes_of_a_pod_set_that_is_over_count_for_nothing():
    agent = InMemoryAgent(topology(), flavor(), queue(), racks(a=3))
    agent.submit("train", pod_set(name="setup"), pod_set())
    agent.edit(WORKLOAD, "train", status={"reclaimablePods": [{"name": "setup", "count": 1}]})
    agent.delete(NODE, "a0", "a1")
    assert (agent.evicted(), agent.where("train")) == ([], {"a2": 1})


def test_a_host_that_has_joined_again_outlives_its_old_node():
    agent = InMemoryAgent(topology(), flavor(), queue(), racks(a=1))
    agent.put(node("reborn", 8, {RACK: "a", HOSTNAME: "a0"}))
    agent.set_ready("a0", False)
    assert agent.submit("train", pod_set()) == {"a0": 1}
    agent.delete(NODE, "a0")
    assert agent.evicted() == []
