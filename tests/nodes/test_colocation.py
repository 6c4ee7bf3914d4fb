"""What the agent lends, and how it takes that back. No server is needed."""

from collections import Counter
from random import Random

import pytest

from multikueue.admission.quota.holders import Holder
from multikueue.agent.core.colocation.lender import Peak
from multikueue.agent.core.colocation.offers import KOORDINATORS_NOTE
from multikueue.agent.core.colocation.usage import readings
from multikueue.agent.core.colocation.victims import on_nodes
from multikueue.agent.core.residents import Resident
from multikueue.agent.webhook.borrowers import as_borrower
from multikueue.model import labels
from multikueue.model.hardware.colocation import COHORT_NAME
from multikueue.model.resources import COHORT, JOB, NODE, POD
from tests.hub.builders import GPU
from tests.nodes.in_memory_agent import (
    BATCH,
    BATCH_CPU,
    MID,
    TEAM,
    InMemoryAgent,
    lending,
    node,
    readiness,
)

LOW, HIGH = "multikueue-low", "multikueue-high"


@pytest.fixture
def busy():
    """Node `a` lends 40 cores, and three jobs have 10 each."""
    agent = lending()
    agent.measure(6, a=20)
    for name, priority in (("old", LOW), ("young", LOW), ("vital", HIGH)):
        agent.submit(name, 10, marks=BATCH, priority=priority, on="a")
    return agent


def evicted(agent):
    return [name for name in ("old", "young", "vital") if agent.eviction_of(name)]


def test_each_tier_offers_the_ceiling_less_the_peak_of_a_whole_window():
    agent = lending(node("a", cpu=64))
    agent.measure(4, a=22)
    assert agent.offer("a") is None
    agent.measure(2, a=22)
    assert (agent.offer("a"), agent.offer("a", "mid-cpu")) == ("16400", None)
    agent.measure(55, a=10)
    assert (agent.offer("a"), agent.offer("a", "mid-cpu")) == ("28400", "16400")
    assert agent.quota("cpu") == {"batch": "28400m", "mid": "16400m", "cpu": "64"}
    assert agent.quota("memory")["batch"] == "65Gi"


def test_only_a_job_that_a_profile_takes_is_lent_to():
    agent = lending(node("a"), node("b", {"accelerator": "t4"}, **{GPU: 1}))
    agent.measure(6, a=20, b=0)
    agent.submit("in", marks=BATCH)
    agent.submit("out", pod={"tolerations": [{"operator": "Exists"}]})
    agent.submit("large", 50, marks=BATCH)
    agent.submit("train", gpus=1, marks=BATCH)
    got = [agent.flavor_of(name) for name in ("in", "out", "large", "train")]
    assert got == ["batch", "cpu", "cpu", "t4"] and agent.offer("b") is None


def test_what_mid_jobs_take_is_not_offered_to_batch_too():
    agent = lending()
    agent.measure(61, a=20)
    agent.submit("long", 15, marks=MID, on="a")
    agent.measure(a=20)
    assert agent.flavor_of("long") == "mid"
    assert (agent.offer("a"), agent.offer("a", "mid-cpu")) == ("25000", "40000")


def test_one_sample_of_a_surge_evicts_the_lowest_and_youngest_which_runs_on_plain_quota(busy):
    busy.measure(a=35)
    assert evicted(busy) == ["young"] and busy.quota("cpu")["batch"] == "25"
    assert busy.eviction_of("young").endswith("the capacity that it borrowed on node a")
    assert busy.flavor_of("young") == "cpu"
    busy.measure(3, a=35)
    assert evicted(busy) == ["young"]


def test_stale_metrics_withdraw_all_and_fresh_ones_bring_it_back(busy):
    busy.wait(290)
    assert evicted(busy) == []
    busy.wait(70)
    assert len(evicted(busy)) == 3 and "stale" in busy.eviction_of("vital")
    assert busy.offer("a") is None and busy.quota("cpu")["batch"] == "0"
    busy.measure(a=20)
    assert busy.offer("a") == "40000"


def test_a_restart_evicts_nothing_and_still_heeds_a_surge(busy):
    busy.writes.clear()
    busy.restart()
    busy.wait(120)
    busy.measure(2, a=20)
    assert busy.writes == [] and evicted(busy) == []
    busy.measure(a=45)
    assert evicted(busy) == ["old", "young"]


def test_noise_and_a_blink_cause_no_write(busy):
    busy.writes.clear()
    busy.measure(a=21.5)
    busy.edit(NODE, "a", readiness(False))
    busy.measure(2)
    busy.edit(NODE, "a", readiness(True))
    busy.measure(10, a=18.5)
    assert busy.writes == []


def test_a_cordoned_node_keeps_its_borrowers_and_takes_no_more(busy):
    busy.edit(NODE, "a", {"spec": {"unschedulable": True}})
    busy.measure(7, a=20)
    assert evicted(busy) == [] and busy.quota("cpu")["batch"] == "30"


def test_a_job_with_no_pod_on_a_node_yet_goes_first(busy):
    busy.submit("late", 10, marks=BATCH, priority=HIGH, on="")
    busy.measure(a=25)
    assert evicted(busy) == [] and "withdrawn" in busy.eviction_of("late")


def test_a_pod_that_fits_the_sum_but_no_node_moves_to_plain_quota():
    agent = lending(node("a"), node("b"))
    agent.measure(6, a=20, b=20)
    agent.submit("wide", 50, marks=BATCH, on="")
    assert agent.flavor_of("wide") == "batch"
    agent.measure(6, a=20, b=20)
    assert agent.flavor_of("wide") == "cpu" and "No node" in agent.eviction_of("wide")


def test_what_koordinator_publishes_is_read_and_never_written():
    agent = lending(node("a", **{BATCH_CPU: 30000}), node("b"))
    agent.submit("job", 20, marks=BATCH, on="a")
    agent.wait(3600)
    assert not agent.controller.node_keeper.needs_metrics and "only reads" in agent.events[0]
    assert agent.flavor_of("job") == "batch" and agent.quota("cpu")["batch"] == "30"
    agent.edit(NODE, "a", {"status": {"allocatable": {BATCH_CPU: 5000}}})
    agent.wait(60)
    assert agent.eviction_of("job") and agent.quota("cpu")["batch"] == "5"
    assert not [write for write in agent.writes if " Node " in write]


def test_it_yields_to_a_koordinator_that_comes_later(busy):
    busy.edit(NODE, "a", {"status": {"allocatable": {BATCH_CPU: "33000"}}})
    busy.measure(10, a=5)
    assert busy.offer("a") == "33000" and evicted(busy) == []


def test_what_koordinator_withdraws_is_not_offered_in_its_place():
    agent = lending(node("a", **{BATCH_CPU: 30000}))
    notes = {"annotations": {KOORDINATORS_NOTE: "{}"}}
    agent.edit(NODE, "a", {"metadata": notes, "status": {"allocatable": {BATCH_CPU: None}}})
    agent.measure(10, a=5)
    assert agent.offer("a") is None and agent.quota("cpu")["batch"] == "0"


def test_without_a_generated_queue_a_cohort_holds_the_quota():
    agent = InMemoryAgent(node("a"), colocation={})
    agent.measure(6, a=20)
    assert agent.quota("cpu", (COHORT, COHORT_NAME)) == {"batch": "40", "mid": "0"}
    assert sorted(agent.flavors) == ["multikueue-batch", "multikueue-mid"]


def test_lent_quota_moves_to_the_cohort_and_back_and_is_never_in_both(busy):
    busy.restart(colocation={})
    busy.measure(a=20)
    assert busy.quota("cpu") == {"batch": "0", "mid": "0", "cpu": "100"}
    assert busy.quota("cpu", (COHORT, COHORT_NAME))["batch"] == "40"

    busy.restart(generate={"queue": True}, colocation={})
    busy.measure(a=20)
    assert busy.quota("cpu")["batch"] == "40" and busy.quota("cpu", (COHORT, COHORT_NAME)) == {}
    assert evicted(busy) == []


def test_a_borrower_with_no_figure_of_its_own_neither_fakes_a_surge_nor_hides_one():
    borrower, service = ("", "job"), ("", "web")
    borrowers = {borrower: Resident("a", {BATCH_CPU: 30_000}, None, False, 0)}
    pods = borrowers | {service: Resident("a", {}, None, False, 0)}

    def used(whole, by_service):
        usage, web = ({"cpu": cores, "memory": "0"} for cores in (whole, by_service))
        good = {"metadata": {"name": "a"}, "timestamp": "2027-01-01T00:00:00Z", "usage": usage}
        junk = [{}, good | {"usage": {"cpu": "-1"}}, good | {"timestamp": None}, None]
        of_pods = [{"metadata": {"name": "web"}, "containers": [{"usage": web}]}, *junk]
        (reading,) = readings([*junk, good], of_pods, pods, borrowers)
        return reading.used["cpu"]

    assert (used("52", "20"), used("52", "50")) == (22_000, 50_000)


def test_a_borrowers_pod_asks_for_koordinators_resources():
    resources = {"requests": {"cpu": "1500m", "memory": "1Ki", "x/y": "1"}, "limits": {"cpu": "2"}}
    spec = {
        "nodeSelector": {labels.COLOCATION: "mid", "zone": "a"},
        "containers": [{"resources": resources}],
        "initContainers": [{"resources": {}}],
    }
    pod = as_borrower({"metadata": {}, "spec": spec})
    assert pod["spec"]["nodeSelector"] == {"zone": "a"}
    lent = {"kubernetes.io/mid-cpu": "1500", "kubernetes.io/mid-memory": "1024"}
    assert pod["spec"]["containers"][0]["resources"] == {
        "requests": lent | {"cpu": "0", "memory": "0", "x/y": "1"},
        "limits": {"kubernetes.io/mid-cpu": "2000", "cpu": "0"},
    }


@pytest.mark.parametrize("seed", range(20))
def test_a_peak_is_the_greatest_in_its_window(seed):
    dice, peak, values = Random(seed), Peak(7), []
    for at in range(100):
        values.append(dice.randrange(50))
        peak.add(at, values[-1])
        assert peak.value == max(values[-8:])


@pytest.mark.parametrize("seed", range(50))
def test_the_victims_are_enough_and_none_is_needless(seed):
    dice, names = Random(seed), {"cpu": BATCH_CPU, "memory": "kubernetes.io/batch-memory"}
    holders = {i: Holder(i, "q", ("", ""), {}, dice.randrange(3)) for i in range(1, 9)}
    pods = [
        Resident("a", {n: dice.randrange(9) for n in names.values()}, i, False, 0) for i in holders
    ]
    offer = {("batch", resource): dice.randrange(40) for resource in names}

    def fits(gone):
        left = sum((Counter(pod.loan) for pod in pods if pod.workload not in gone), Counter())
        return left <= Counter(offer)

    victims = on_nodes({"a": offer}, pods, holders).keys()
    assert fits(victims) and not any(fits(victims - {each}) for each in victims)


def test_a_borrower_that_ran_only_between_two_samples_is_no_surge(busy):
    busy.submit("brief", 10, marks=BATCH, on="a")
    busy.remove(POD, "brief", TEAM)
    busy.remove(JOB, "brief", TEAM)
    busy.measure(a=30)  # of which 10 were its own
    assert busy.offer("a") == "40000"


def test_a_queue_that_places_every_other_pod_still_lends():
    generate = {"queue": True, "topologyAware": True}
    agent = InMemoryAgent(
        node("a"), generate=generate, colocation={"profiles": [{"labels": BATCH}]}
    )
    agent.measure(6, a=20)
    agent.submit("job", marks=BATCH)
    assert agent.flavor_of("job") == "batch"
