"""With fair sharing in nested cohorts, an end costs no more for there being many cohorts."""

import random

import pytest

from multikueue.admission.fitting.victim_supplies import Spoils
from multikueue.admission.queueing import sources
from tests.dispatch.instant_fleet import PREEMPTING, Quota
from tests.dispatch.placement.test_preempting_at_scale import MIXED, fill
from tests.dispatch.placement.test_scale import churn, fleet_of
from tests.dispatch.placement.test_wakes import tries_for_an_end
from tests.support.counting import calls_of


def nested_fleet(workers, gpus, cohorts, queues_in_each):
    quota = Quota(0, workers * gpus // cohorts, PREEMPTING, cohorts=cohorts, is_nested=True)
    return fleet_of(workers, cohorts * queues_in_each, quota, gpus=gpus, fairSharing=True)


def with_scattered_victims(cohorts):
    """In each cohort, one queue has all its quota in jobs of one GPU, each on another worker."""
    fleet = nested_fleet(8, cohorts, cohorts, 2)
    running = fill(fleet, fleet.teams[:cohorts] * 8, 1)
    return fleet, running


@pytest.mark.parametrize("cohorts", [5, 20])
def test_victims_that_are_scattered_are_not_counted_again_for_each_cohort(monkeypatch, cohorts):
    fleet, running = with_scattered_victims(cohorts)
    fill(fleet, fleet.teams[cohorts:], 3)
    counts = calls_of(monkeypatch, Spoils, "rooms")
    fleet.finish(running[0])
    fleet.settle()
    assert len(fleet.started) == len(running)
    assert not counts


@pytest.mark.parametrize("cohorts", [5, 20])
def test_free_room_is_offered_to_few_of_the_cohorts_that_have_victims_too(monkeypatch, cohorts):
    quota = Quota(0, 12, PREEMPTING, cohorts=cohorts, is_nested=True)
    fleet = fleet_of(8, 2 * cohorts + 1, quota, gpus=cohorts, fairSharing=True)
    fleet.add_worker("small", Quota(3))
    [other] = fill(fleet, fleet.teams[-1:], 3)
    fill(fleet, fleet.teams[:cohorts] * 8, 1)
    fill(fleet, fleet.teams[cohorts:-1], 3)
    before = len(fleet.started)
    assert tries_for_an_end(monkeypatch, fleet, other) <= 3
    assert len(fleet.started) == before + 1


@pytest.mark.parametrize("seed", range(4))
def test_no_spoils_are_passed_over_that_would_be_enough(monkeypatch, seed):
    def checked(concerned):
        found = list(hopeful(concerned))
        rest = [x for takers in concerned for x in takers._by_share if x not in found]
        assert not any(each.has(max(0, each.wanted)) for each in rest)
        with_victims.extend(each for each in rest if any(each.of_others()))
        return found

    hopeful, with_victims = sources.hopeful, []
    monkeypatch.setattr(sources, "hopeful", checked)
    churn(nested_fleet(8, 4, 4, 3), random.Random(seed), 150, **MIXED)
    assert with_victims
