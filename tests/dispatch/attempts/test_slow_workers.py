"""Workers that take a whole line through one step before the next, as a busy Kueue does."""

import pytest

from multikueue.dispatch.actions import Delete, Prepare
from multikueue.dispatch.workers.promptness import MOST_STARTING
from multikueue.model.resources import JOB, WORKLOAD
from tests.dispatch.attempts.test_bursts import sweep
from tests.dispatch.playing import Play

STEPS = (Play.make_workload, Play.admit, Play.unsuspend)


def sent_to(*workers, each):
    """Each worker has room for that many jobs, and has been sent them."""
    play = Play()
    for worker in workers:
        play.add_worker(worker, gpus=each)
    names = sweep(play, each * len(workers))
    lines = {w: [n for n in names if play.pending(Prepare)[n] == w] for w in workers}
    for name in names:
        play.send(name)
    return play, lines


def work(play, lines, steps, *, seconds):
    """All the workers take one step for one job, each time that the seconds have passed."""
    for step in steps:
        for names in zip(*lines.values(), strict=True):
            play.wait(seconds)
            for name in names:
                step(play, name)


@pytest.mark.parametrize("seconds", [1, 8])
def test_workers_that_are_all_slow_do_not_pass_jobs_round(seconds):
    play, lines = sent_to("a", "b", each=20)
    for worker in lines:
        play.set_quota(worker, gpus=100)

    work(play, lines, STEPS, seconds=seconds)

    assert play.pending(Delete) == {}
    assert set(play.states().values()) == {"Running"}


def test_jobs_leave_a_slow_worker_for_an_idle_one_after_a_minute():
    play, lines = sent_to("slow", each=10)
    play.add_worker("idle", gpus=4)

    work(play, lines, STEPS[:1], seconds=5)
    assert play.pending(Delete) == {}
    work(play, {"slow": lines["slow"][:4]}, STEPS[1:2], seconds=5)

    assert len(play.pending(Delete)) == 4


def test_a_line_does_not_go_back_to_the_slow_worker_that_it_left_idle():
    play, lines = sent_to("a", each=20)
    play.add_worker("b", gpus=20)
    work(play, lines, STEPS[:1], seconds=3)
    work(play, {"a": lines["a"][:3]}, STEPS[1:2], seconds=4)
    for name in lines["a"]:
        for resource in (JOB, WORKLOAD):
            play.dispatcher.workers.changed("a", resource, ("team", name), None)
        play.answer(Delete, name)
    play.wait(0)
    assert play.pending(Prepare) == dict.fromkeys(lines["a"], "b")

    for name in lines["a"]:
        play.send(name)
    work(play, lines, STEPS[:2], seconds=4)

    assert play.pending(Delete) == {}


def test_jobs_leave_a_worker_that_has_stopped_work():
    play, lines = sent_to("a", each=3)
    play.add_worker("b", gpus=3)
    work(play, lines, STEPS[:2], seconds=3)

    play.wait(9)
    assert play.pending(Delete) == {}
    play.wait(1)

    assert sorted(play.pending(Delete)) == lines["a"]


def test_a_job_leaves_once_later_ones_have_passed_it_for_a_minute():
    play, lines = sent_to("a", each=1)
    play.set_quota("a", gpus=100)
    play.add_worker("b")

    for number in range(12):
        assert play.pending(Delete) == {}
        play.run(f"later-{number}", 1, after=5, clusters="a")

    assert list(play.pending(Delete)) == lines["a"]


def test_jobs_that_slow_workers_never_start_do_not_keep_each_other_there():
    play = Play()
    for worker in ("a", "b", "idle"):
        play.add_worker(worker, gpus=100, price=ord(worker[0]))
    for name, clusters in (("on-b", "b"), ("to-b", "a,b"), ("to-idle", "a,idle")):
        play.queue(name, 1, after=0, clusters=clusters)
        play.send(name)

    def others_start_after_16_seconds(turns):
        for turn in turns:
            for worker in "ab":
                play.queue(f"{worker}{turn}", 1, after=2, clusters=worker)
                play.send(f"{worker}{turn}")
                if turn >= 4:
                    play.unsuspend(f"{worker}{turn - 4}")
                elif turn:
                    play.make_workload(f"{worker}{turn - 1}")

    others_start_after_16_seconds(range(18))
    assert list(play.pending(Delete)) == ["to-idle"]
    others_start_after_16_seconds(range(18, 30))
    assert list(play.pending(Delete)) == ["to-idle", "to-b"]


def test_a_job_stays_in_its_workers_line_until_it_has_started():
    play = Play()
    play.add_worker("a", gpus=500)
    names = sweep(play, MOST_STARTING + 1)
    line = {"a": names[:MOST_STARTING]}

    work(play, line, (Play.send, *STEPS[:2]), seconds=0)
    assert play.pending(Prepare) == {}
    work(play, line, STEPS[2:], seconds=0)

    assert list(play.pending(Prepare)) == names[MOST_STARTING:]
