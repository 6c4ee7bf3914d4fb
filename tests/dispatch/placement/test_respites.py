"""No cluster is kept without limit, and no unrelated change ends that sooner or later."""

import pytest

from multikueue.model import resources
from tests.dispatch.placement.kept_fleet import KeptFleet
from tests.hub.builders import manifest
from tests.planning.builders import fleet, job, stints

ON_A, ON_B = {"clusters": ("a",)}, {"clusters": ("b",)}
NAMESPACE = manifest(resources.NAMESPACE, "new")


def hours_until(hub, condition):
    for hours in range(200):
        if condition():
            return hours
        hub.wait(1)
    raise AssertionError("not in 200 hours")


@pytest.mark.parametrize(
    "obstacle", [job(0, 999, 1, **ON_A), job(0, 999, 6, **ON_B)], ids=["room", "quota"]
)
def test_a_drain_ends_after_two_days_if_what_is_in_the_way_stays(obstacle):
    jobs = [obstacle, job(0.5, 1, 8, **ON_A), job(1, 1, 1, **ON_A)]
    [(_, start, _)] = stints(fleet({"a": 8, "b": 8}, {"red": 12}), jobs)[-1]
    assert 48 < start < 49


def test_a_drain_ends_once_its_holder_is_behind_a_strict_head():
    head = job(1, 1, 8, priority_class="high", **ON_B)
    jobs = [job(0, 99, 1, **ON_B), job(0, 1.5, 1, **ON_A), job(0.5, 1, 8, **ON_A), head]
    strict = {"queueingStrategy": "StrictFIFO"}
    setup = fleet({"a": 8, "b": 8}, {"red": 20, "blue": 4}, hub=strict)
    assert stints(setup, [*jobs, job(2, 1, 1, "blue", **ON_A)])[-1] == [("a", 2, 3)]


def test_a_job_whose_drain_gets_nowhere_is_handed_another_cluster():
    large = job(2.5, 1, 8)
    jobs = [job(0, 2, 1, **ON_B), job(0, 0.1, 8, **ON_B), job(0, 300, 3, **ON_A), large]
    jobs += (job(2.45 + hour, 1.5, 1, **ON_B) for hour in range(60))
    jobs.sort(key=lambda each: each.at)
    [(cluster, start, _)] = stints(fleet({"a": 8, "b": 8}), jobs)[jobs.index(large)]
    assert cluster == "b" and start < 17


@pytest.mark.parametrize("are_handed_on", [False, True])
def test_a_change_elsewhere_lets_no_job_into_any_of_many_kept_clusters(are_handed_on):
    workers = [f"w{number}" for number in range(20)]
    hub = KeptFleet(workers)
    hub.drain(*workers if are_handed_on else ())
    hub.keep(*workers)
    small = hub.start("team-1", 3)
    hub.configure(NAMESPACE)
    hub.settle()
    assert small not in hub.running and hub.kept == set(workers)


def let_an_urgent_job_pass(hub, _):
    hub.end(hub.start("team-0", priority="high"))


CHANGES = {
    "a namespace": lambda hub, _: hub.configure(NAMESPACE),
    "a cluster": lambda hub, _: hub.configure(manifest(resources.MULTIKUEUE_CLUSTER, "z", {})),
    "the holder's priority": lambda hub, large: hub.reprioritize(large, "high"),
    "an urgent job": let_an_urgent_job_pass,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_cluster_is_handed_on_for_twelve_hours_whatever_comes_between(change):
    hub = KeptFleet(["a"])
    hub.drain("a")
    [large] = hub.keep("a")
    small = hub.start("team-1", 6)
    hub.wait(5)
    CHANGES[change](hub, large)
    hub.settle()
    assert hours_until(hub, lambda: small in hub.running) == 7


def test_a_holder_that_starts_elsewhere_does_not_renew_the_twelve_hours():
    hub = KeptFleet(["a", "b"])
    hub.drain("a", "b")
    on_b = hub.start("team-0", 8, clusters="b")
    _, leaving, first, _ = (hub.start("team-0", gpus) for gpus in (2, 6, 8, 8))
    hub.wait(1)
    hub.end(leaving)
    hub.wait(5)
    hub.end(on_b)
    assert first in hub.running
    hub.wait(1)
    let_an_urgent_job_pass(hub, None)
    assert hub.kept == {"a"}
    assert hours_until(hub, lambda: not hub.kept) == 7


def test_a_change_elsewhere_does_not_shorten_the_rest_after_a_drain():
    hub = KeptFleet(["a"], reserveAfter="0s", reserveShare=0.1)
    first, large = hub.start("team-0", 3), hub.start("team-0", 8)
    hub.wait(3)
    hub.configure(NAMESPACE)
    hub.settle()
    hub.end(first)
    hub.end(large)
    hub.start("team-0", 3)
    hub.start("team-0", 8)
    hub.wait(0.5)
    assert hours_until(hub, lambda: hub.kept) == 27
