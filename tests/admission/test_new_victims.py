"""A workload that found too few victims is tried again once it would find enough."""

import pytest

from multikueue.admission.quota.holders import Holder
from multikueue.model.pods.pod_sets import PodSet
from tests.admission.builders import NAMESPACE, cohort, group, queue
from tests.admission.random_play import could_go, sleepers
from tests.admission.test_keepers import play, world_with_lacks


@pytest.mark.parametrize("strict", [False, True])
def test_one_takes_from_a_queue_whose_share_an_admission_has_raised(strict):
    queues = queue("a", 0, "all", strict=strict, reclaim="Any"), queue("b", 0, "all")
    world = world_with_lacks(cohort("all", 6), *queues, fair_sharing=True)
    world.run("large", "b", 3)
    world.submit("head", "a", 4)
    assert world.evicted() == {}
    world.submit("small", "b", 2, priority=1)
    assert world.evicted() == {"large": "InCohortFairSharing"}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("held", "freed"), [("gpu", "cpu"), ("cpu", "gpu")])
def test_one_that_is_short_of_two_resources_preempts_once_one_is_freed(strict, held, freed):
    def asking(*resources):
        amounts = {"cpu": 2000, "gpu": 2}
        return PodSet("main", count=1, requests=tuple((x, amounts[x]) for x in resources))

    quota = [group(("gpu", "cpu"), a100=2)]
    owner = queue("a", quota, "all", strict=strict, within="LowerPriority")
    world = world_with_lacks(owner, queue("b", [group(("gpu", "cpu"), a100=0)], "all"))
    world.run("low", "a", asking(held))
    world.run("safe", "b", asking(freed))
    world.submit("high", "a", asking("cpu", "gpu"), priority=1)
    assert world.evicted() == {}
    world.finish("safe")
    assert world.evicted() == {"low": "InClusterQueue"}


def test_one_preempts_once_a_release_has_ended_its_cohort_s_overdraft():
    world = world_with_lacks(queue("a", 2, "all", within="LowerPriority"), queue("b", 0, "all"))
    world.run("low", "a", 2)
    world.graph.hold(Holder("excess", "b", (NAMESPACE, "b"), {("a100", "gpu"): 1}, 0, 0, 0))
    world.submit("high", "a", 2, priority=1)
    assert world.evicted() == {}
    world.finish("excess")
    assert world.evicted() == {"low": "InClusterQueue"}


def test_one_at_its_own_limit_preempts_once_its_cohort_could_cover_it():
    own = queue("a", (0, 2), "inner", within="LowerPriority")
    world = world_with_lacks(
        cohort("all", 9), cohort("inner", 4, "all"), own, queue("b", 0, "inner")
    )
    world.run("low", "a", 2)
    world.run("sibling", "b", 2)
    world.submit("high", "a", 2, priority=1)
    assert world.evicted() == {}
    world.finish("sibling")
    assert world.evicted() == {"low": "InClusterQueue"}


@pytest.mark.parametrize("seed", [*range(6), 26, 36, 46, 99, 147, 274])
def test_none_sleeps_in_nested_cohorts_or_under_limits(seed):
    assert not list(sleepers(seed))


@pytest.mark.parametrize("seed", [*range(10, 22), 254, 517, 529, 1021, 1203])
@pytest.mark.parametrize("within", [None, "LowerPriority"])
def test_none_sleeps_that_could_preempt(seed, within):
    for step, (world, _) in enumerate(play(seed, within, reclaim="Any")):
        assert not could_go(world), step
