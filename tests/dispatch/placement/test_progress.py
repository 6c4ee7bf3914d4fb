"""Room that is kept for one job must never leave a fleet idle, nor cost more than it gains."""

from multikueue.dispatch.actions import Diagnose, Enter, Prepare
from multikueue.dispatch.remote.pods import Holdup
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.objects import key_of
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
    MULTIKUEUE_CLUSTER,
    WORKLOAD,
    WORKLOAD_PRIORITY_CLASS,
)
from tests.dispatch.playing import DAY, PREEMPTS, Play
from tests.hub.builders import manifest, queue

VOLUME = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def test_a_reservation_does_not_hold_up_a_job_that_is_ahead_of_its_holder():
    play = Play()
    play.add_worker("a")
    play.run("old", 8)
    play.queue("new", 8)
    play.wait(DAY)

    play.vanish("old")

    assert play.pending(Prepare) == {"old": "a"}


def test_a_preemptor_behind_a_strict_head_gives_up_its_claim():
    play = Play(8, PREEMPTS | {"queueingStrategy": "StrictFIFO"})
    play.add_worker("a")
    play.run("victim", 8)
    play.queue("preemptor", 8, {"priority": 10})
    play.queue("head", 8, {"priority": 20})

    play.vanish("victim")

    assert play.pending(Prepare) == {"head": "a"}


def test_no_job_is_preempted_for_room_that_natives_would_take():
    play = Play(100, PREEMPTS)
    play.add_worker("a")
    play.run("victim", 8)
    play.native("a", "waiting", 8)

    play.queue("urgent", 8, {"priority": 10})

    assert play.states()["victim"] == "Running"
    assert play.pending(Enter) == {"urgent": "a"}


def test_a_job_on_a_lost_worker_keeps_no_room_on_another():
    play = Play(listed=["a", "b"])
    play.add_worker("a")
    play.add_worker("b")
    play.queue("stuck", 8)
    play.send("stuck")
    play.wait(60)
    assert play.states() == {"stuck": "Stopping"}

    play.dispatcher.workers.lost("a", "cut off", silent=True)
    play.queue("next", 8)

    assert play.pending(Prepare) == {"next": "b"}


def test_a_volume_ties_a_job_down_only_once_a_pod_has_started():
    play = Play(listed=["a", "b"])
    play.add_worker("a")
    play.add_worker("b")
    play.run("train", 1, pod=VOLUME)

    play.wait(DAY)
    play.answer(Diagnose, "train", holdup=Holdup("Unschedulable", "no claim", False, False))
    play.vanish("train")

    assert play.pending(Prepare) == {"train": "b"}


def test_a_job_that_names_its_clusters_still_stays_with_its_data():
    play = Play(listed=["b", "a"])
    play.add_worker("a")
    play.run("train", 1, pod=VOLUME, clusters="a,b")
    play.add_worker("b")

    play.vanish("train")

    assert play.pending(Prepare) == {"train": "a"}


def test_direct_sends_among_natives_are_limited_as_tickets_are():
    play = Play()
    play.add_worker("a")
    play.native("a", "busy", 8, admitted=True)
    play.native("a", "waiting", 8)

    for number in range(5):
        play.queue(f"job-{number}", 8, {"direct_only": True})

    assert play.pending(Prepare) == {"job-0": "a", "job-1": "a"}


def test_a_race_outlasts_a_hold_on_a_worker_that_is_in_it():
    play = Play(listed=["a", "b"])
    for cluster in "ab":
        play.add_worker(cluster, spec=PREEMPTS)
        play.native(cluster, "busy", 8, admitted=True)
        play.native(cluster, "waiting", 8)
    play.queue("train", 8)
    assert play.pending(Enter) == {"train": "a"}

    held = manifest(CLUSTER_QUEUE, "team", queue(gpus={"gpus": 8}, stopPolicy="Hold", **PREEMPTS))
    play.dispatcher.workers.changed("a", CLUSTER_QUEUE, key_of(held), held)
    play.wait(0)

    assert play.summary("train").reason.startswith("racing for a place")


def test_a_worker_that_keeps_refusing_a_job_costs_ever_fewer_victims():
    play, stops = Play(8, PREEMPTS), 0
    play.add_worker("a")
    play.run("victim", 8)
    play.queue("urgent", 8, {"priority": 10})

    for _ in range(DAY // 60):
        if play.states()["victim"] == "Stopping":
            stops += 1
            play.vanish("victim")
            play.answer(Prepare, "urgent", error=ApiError(403, "Forbidden", "a policy"))
            play.start("victim")
        play.wait(60)

    assert 1 < stops < 10


def test_a_strict_head_keeps_its_place_while_its_worker_is_first_being_reached():
    play = Play(spec={"queueingStrategy": "StrictFIFO"})
    play.add_worker("a")
    cluster = manifest(MULTIKUEUE_CLUSTER, "b", {})
    play.dispatcher.configure(MULTIKUEUE_CLUSTER, key_of(cluster), cluster)
    play.queue("head", 1, clusters="b")
    play.queue("next", 1)
    assert play.pending(Prepare) == {}

    play.dispatcher.workers.lost("b", "it cannot be reached", silent=True)
    play.wait(0)

    assert play.pending(Prepare) == {"next": "a"}


def test_a_job_that_loses_freed_room_to_a_lesser_one_has_the_worker_preempt_that():
    play = Play(1, {"cohortName": "all"})
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
    play.add_worker("a", spec={"cohortName": "site", "preemption": preemption})
    play.configure(
        None, manifest(CLUSTER_QUEUE, "owner", queue(gpus={"any": 16}, cohortName="all"))
    )
    for worker, cluster_queue in ((None, "owner"), ("a", "team")):
        local = manifest(LOCAL_QUEUE, "owner", {"clusterQueue": cluster_queue}, namespace="team")
        play.configure(worker, local)
        play.configure(worker, manifest(WORKLOAD_PRIORITY_CLASS, "urgent", None) | {"value": 10})
    play.native("a", "first", 8, admitted=True)
    play.queue("borrower", 8, marks={labels.PRIORITY_CLASS: "urgent"})
    play.queue("lesser", 8, marks={labels.QUEUE_NAME: "owner"})
    assert play.pending(Prepare) == {}

    play.dispatcher.workers.changed("a", WORKLOAD, ("team", "first"), None)
    play.wait(0)

    assert list(play.pending(Prepare)) == ["lesser", "borrower"]
