"""Teams share what was found about a worker only as far as it holds for them all."""

from multikueue.dispatch.placement.suitability import Suitability
from multikueue.model.objects import key_of
from multikueue.model.resources import CLUSTER_QUEUE
from tests.dispatch.instant_fleet import InstantFleet, Quota, setup
from tests.dispatch.placement.test_preempting_at_scale import fill
from tests.support.counting import calls_of


def queue_of(team, gpus):
    return next(each for each in setup([team], Quota(gpus)) if each["kind"] == "ClusterQueue")


def test_a_worker_is_looked_at_once_for_twenty_teams_that_are_alike(monkeypatch):
    fleet = InstantFleet(20, Quota(0, 100))
    fleet.add_worker("a", Quota(100))
    looks = calls_of(monkeypatch, Suitability, "_findings")
    assert fill(fleet, fleet.teams, 1) == list(fleet.running)
    assert len(looks) == 1


def test_a_team_is_not_refused_for_another_s_small_queue_on_the_hub():
    fleet = InstantFleet(2, Quota(8))
    fleet.configure(queue_of("team-0", 1))
    fleet.add_worker("a", Quota(8))
    _, able = fill(fleet, fleet.teams, 4)
    assert list(fleet.running) == [able]


def test_a_team_is_not_refused_for_another_s_small_queue_on_the_worker():
    fleet, small = InstantFleet(2, Quota(8)), queue_of("team-0", 1)
    fleet.add_worker("a", Quota(8), one_queue=False)
    fleet.dispatcher.workers.changed("a", CLUSTER_QUEUE, key_of(small), small)
    _, able = fill(fleet, fleet.teams, 4)
    assert list(fleet.running) == [able]
