"""Where jobs go at the start of a term, while the workers connect one by one."""

import json

import pytest

from multikueue.dispatch.actions import Deactivate, Prepare
from multikueue.dispatch.placement.arrivals import LONGEST_SECONDS, LULL_SECONDS
from multikueue.dispatch.workers.federation import CONNECTING
from multikueue.model import labels
from multikueue.model.conditions import condition
from multikueue.model.resources import MULTIKUEUE_CLUSTER, WORKLOAD_PRIORITY_CLASS
from tests.dispatch.playing import PREEMPTS, Play
from tests.hub.builders import manifest

HIGH = manifest(WORKLOAD_PRIORITY_CLASS, "high", value=1)
KINDS = [{"kind": "reserved"}, {"kind": "on-demand"}]


def expect(play, name, *, trouble=None, mode="Open", **settings):
    """It is stored, with the status that the last leader gave it, and is not connected yet."""
    cluster = manifest(MULTIKUEUE_CLUSTER, name, {})
    notes = {labels.CLUSTER_SETTINGS: json.dumps(settings), labels.CLUSTER_MODE: mode}
    cluster["metadata"]["annotations"] = notes
    active = condition("Active", trouble is None, "Any", trouble or "Connected", 0)
    play.configure(None, cluster | {"status": {"conditions": [active]}})


def dear_worker_first(late=None, **options):
    play = Play(**options)
    expect(play, "late", **{"price": 1} | (late or {}))
    play.add_worker("dear", price=2)
    for side in (None, "dear"):
        play.configure(side, HIGH)
    return play


@pytest.mark.parametrize(
    ("dear", "cheap", "config"),
    [
        ({"price": 2}, {"price": 1}, {}),
        ({"price": 2}, {"price": 3, "flavors": {"gpus": {"price": 1}}}, {}),
        ({"capacity": "on-demand"}, {}, {"capacity": KINDS}),
    ],
)
def test_a_job_waits_for_a_cheaper_worker(dear, cheap, config):
    play = Play(**config)
    expect(play, "cheap", **cheap)
    play.add_worker("dear", **dear)
    play.queue("job", 1)
    assert play.pending(Prepare) == {}
    assert "still connecting to cheap" in play.summary("job").reason
    play.add_worker("cheap")
    expect(play, "cheap", **cheap)  # its settings again
    play.wait(0)
    assert play.pending(Prepare) == {"job": "cheap"}


@pytest.mark.parametrize(
    ("late", "wishes"),
    [
        ({"price": 2}, {}),
        ({"trouble": "cannot reach it"}, {}),
        ({"mode": "Cordoned"}, {}),
        ({"spillOverDelay": "1h"}, {}),
        ({}, {"clusters": "dear"}),
    ],
)
def test_no_job_waits_for_a_worker_that_could_not_do_better(late, wishes):
    play = dear_worker_first(late, listed=["late", "dear"])
    play.queue("job", 1, after=0, **wishes)
    assert play.pending(Prepare) == {"job": "dear"}


def test_a_term_that_ended_before_it_tried_a_worker_says_nothing_of_it():
    play = dear_worker_first({"trouble": CONNECTING})
    play.queue("job", 1)
    assert play.pending(Prepare) == {}


def test_the_wait_ends_when_the_worker_fails():
    play = dear_worker_first()
    play.queue("job", 1)
    play.dispatcher.workers.lost("late", "connection refused", silent=True)
    play.wait(0)
    assert play.pending(Prepare) == {"job": "dear"}


def test_a_worker_that_hangs_is_soon_given_up():
    play = dear_worker_first()
    play.queue("job", 1, after=LULL_SECONDS - 0.5)
    assert play.pending(Prepare) == {}
    play.wait(0.5)
    assert play.pending(Prepare) == {"job": "dear"}


def test_it_is_given_up_as_soon_if_the_first_to_connect_had_been_down():
    play = Play()
    expect(play, "hung", price=1)
    expect(play, "back", trouble="cannot reach it", price=2)
    play.add_worker("back", price=2)
    play.queue("job", 1, after=0)
    assert play.pending(Prepare) == {}
    play.wait(LULL_SECONDS)
    assert play.pending(Prepare) == {"job": "back"}


def test_the_wait_goes_on_while_workers_arrive_and_has_an_end_all_the_same():
    play, names = Play(), [f"dear-{n}" for n in range(30)]
    for name in names:
        expect(play, name, price=2)
    expect(play, "cheap", price=1)
    play.queue("job", 1)
    for seconds, name in enumerate(names, 1):
        play.add_worker(name, price=2)
        play.wait(1)
        assert bool(play.pending(Prepare)) == (seconds >= LONGEST_SECONDS)


def test_no_job_waits_for_a_worker_that_is_added_later():
    play = Play()
    play.add_worker("dear", price=2)
    expect(play, "cheap", price=1)
    play.queue("job", 1, after=0)
    assert play.pending(Prepare) == {"job": "dear"}


def test_no_job_is_preempted_while_a_worker_with_room_may_yet_connect():
    play = dear_worker_first({"price": 2}, spec=PREEMPTS)
    play.run("low", 8, after=0)
    play.queue("urgent", 8, priority="high")
    assert play.pending(Deactivate) == {}
    play.add_worker("late", price=2)
    play.configure("late", HIGH)
    play.wait(0)
    assert (play.pending(Deactivate), play.pending(Prepare)) == ({}, {"urgent": "late"})


def test_a_job_that_waits_does_not_lose_its_quota_to_one_behind_it():
    play = dear_worker_first(gpus=8)
    play.queue("first", 8, after=0)
    play.queue("second", 8, clusters="dear")
    assert "ahead of it" in play.summary("second").reason
    play.add_worker("late", price=1)
    play.wait(0)
    assert play.pending(Prepare) == {"first": "late"}


def test_a_job_of_a_higher_priority_does_not_wait_behind_it():
    play = dear_worker_first()
    play.queue("low", 1, after=0)
    play.queue("urgent", 1, clusters="dear", priority="high")
    assert play.pending(Prepare) == {"urgent": "dear"}


def test_a_job_that_holds_its_quota_is_not_behind_one_that_waits():
    play = dear_worker_first()
    play.run("running", 1, after=0, clusters="dear,spare")
    play.add_worker("spare", price=2)
    play.queue("waiting", 1, after=0)
    assert [job.destination for job in play.dispatcher.rehearse_loss_of("dear").jobs] == ["spare"]


def test_a_rehearsal_keeps_no_job_waiting():
    play = Play()
    expect(play, "late", price=2)
    play.add_worker("cheap", price=1)
    play.run("running", 1, after=0)
    play.add_worker("dear", price=3)
    [evacuee] = play.dispatcher.rehearse_loss_of("cheap").jobs
    assert "still connecting to late" in evacuee.reason
    play.queue("next", 1, after=0)
    assert play.pending(Prepare) == {"next": "cheap"}


def test_the_cheapest_and_the_first_listed_are_connected_first():
    play = Play(listed=["first", "second"])
    expect(play, "down", trouble="cannot reach it")
    for name, price in (("second", 2), ("first", 2), ("cheap", 1)):
        expect(play, name, price=price)
    names = sorted(["down", "second", "first", "cheap"], key=play.dispatcher.setup.arrivals.urgency)
    assert names == ["cheap", "first", "second", "down"]
