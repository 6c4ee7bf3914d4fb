"""Teams share what was found about a worker only as far as it holds for them all."""

from multikueue.dispatch.placement.suitability import Suitability
from multikueue.model.objects import key_of
from multikueue.model.resources import CLUSTER_QUEUE, LOCAL_QUEUE, RESOURCE_FLAVOR
from tests.dispatch.instant_fleet import InstantFleet, Quota, setup
from tests.dispatch.placement.test_preempting_at_scale import fill
from tests.hub.builders import manifest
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


def test_workers_that_lack_the_same_queue_each_give_their_own_reason():
    fleet, pool = InstantFleet(1, Quota(8)), {"cloud.google.com/gke-nodepool": "x"}
    for worker, node_labels in (("a", {"kubernetes.azure.com/agentpool": "x"}), ("b", pool)):
        fleet.add_worker(worker, Quota(8))
        flavor = manifest(RESOURCE_FLAVOR, "gpus", {"nodeLabels": node_labels})
        fleet.dispatcher.workers.changed(worker, RESOURCE_FLAVOR, key_of(flavor), flavor)
        fleet.dispatcher.workers.changed(worker, LOCAL_QUEUE, ("team-0", "main"), None)
    job = fleet.submit("team-0", pod={"nodeSelector": pool})
    fleet.settle()
    assert "cluster a: none of its flavors has labels like" in fleet.reason(job)
    assert "cluster b: LocalQueue team-0/main does not exist" in fleet.reason(job)
