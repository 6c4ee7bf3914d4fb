import pytest

from multikueue.admission.fitting.flavors import assign_flavors
from multikueue.admission.preemption.victims import find_victims
from multikueue.model.pods.pod_sets import PodSet
from tests.admission.builders import World, group, pods, queue, shape


@pytest.fixture(params=[False, True], ids=["classic", "fair"])
def fair(request):
    return request.param


@pytest.fixture
def world(fair):
    """Six of eight GPUs are in use."""
    world = World(queue("a", 8, within="LowerPriority"), fair_sharing=fair)
    for key in ("oldest", "middle", "newest"):
        world.run(key, "a", 2)
    return world


def victims(world, gpus, **hooks):
    wanted = shape("a", gpus, priority=1)
    found = find_victims(world.graph, wanted, assign_flavors(world.graph, wanted), **hooks)
    return [victim.holder.key for victim in found]


def test_the_newest_go_first_and_only_as_many_as_needed(world):
    assert [victims(world, gpus) for gpus in (2, 3, 6)] == [[], ["newest"], ["newest", "middle"]]


def test_one_that_is_stopping_anyway_goes_before_the_rest(world):
    world.graph.mark_evicted("oldest")
    assert victims(world, 4) == ["oldest"]


def test_an_ineligible_holder_is_spared_even_if_nobody_else_would_do(world):
    def reachable(holder):
        return holder.key != "newest"

    assert victims(world, 4, eligible=reachable) == ["middle"]
    assert victims(world, 8, eligible=reachable) == []


def test_an_extra_test_can_need_victims_although_quota_fits(world):
    assert victims(world, 2, also_fits=lambda gone: "oldest" in [h.key for h in gone]) == ["oldest"]


def test_a_search_that_fails_halfway_leaves_the_books_as_they_were(world):
    def broken(gone):
        raise RuntimeError

    with pytest.raises(RuntimeError):
        victims(world, 6, also_fits=broken)
    assert world.graph.queues["a"].account(("a100", "gpu")).used == 6


def test_the_holders_of_an_inactive_queue_are_not_preempted(fair):
    world = World(queue("a", 4, "all", reclaim="Any"), queue("b", 0, "all"), fair_sharing=fair)
    world.run("borrower", "b", 4)
    world.apply(queue("b", 0, "all", stopPolicy="Hold"))
    world.submit("owner", "a", 4)
    assert world.evicted() == {}
    world.apply(queue("b", 0, "all"))
    assert world.evicted() == {"borrower": "InCohortReclamation"}


def test_a_shortage_of_pods_alone_preempts_as_many_as_it_takes(fair):
    world = World(queue("a", [group(("pods",), a100=2)], within="LowerPriority"), fair_sharing=fair)
    world.run("first", "a", pods(0))
    world.run("second", "a", pods(0))
    world.submit("pair", "a", pods(0, 2), priority=1)
    assert world.evicted().keys() == {"first", "second"}


def test_borrowing_one_resource_does_not_hide_that_another_needs_victims():
    search = {"whenCanBorrow": "TryNextFlavor", "preference": "PreemptionOverBorrowing"}
    world = World(
        queue(
            "a",
            [group(("disk", "gpu"), a100=4)],
            "all",
            within="LowerPriority",
            flavorFungibility=search,
        ),
        queue("lender", [group(("disk",), a100=4)], "all"),
    )
    world.run("low", "a", 4)
    world.submit("high", "a", PodSet("main", 1, (("disk", 6), ("gpu", 4))), priority=1)
    assert world.evicted() == {"low": "InClusterQueue"}


@pytest.mark.parametrize(
    ("strategy", "evicted"),
    [("LessThanOrEqualToFinalShare", {}), ("LessThanInitialShare", {"big": "InCohortFairSharing"})],
)
def test_the_strategy_decides_whether_a_victim_may_end_with_the_lower_share(strategy, evicted):
    queues = queue("a", 0, "all", reclaim="Any"), queue("b", 0, "all"), queue("lender", 8, "all")
    world = World(*queues, fair_sharing=True, strategies=(strategy,))
    world.run("big", "b", 8)
    world.submit("small", "a", 2)
    assert world.evicted() == evicted
