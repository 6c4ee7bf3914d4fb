"""How many copies one worker is given at once, and which requests about them can wait."""

from collections import Counter

from multikueue.dispatch.actions import Delete, Discard, Prepare
from multikueue.dispatch.placement.prediction import Predictor
from multikueue.dispatch.workers.promptness import LONG_LINE, MOST_STARTING, REFILLED_AT
from tests.dispatch.playing import Play


def sweep(play, size):
    """Returns its jobs. They come at one instant, so that no worker seems slow."""
    names = [f"sweep-{number}" for number in range(size)]
    for name in names:
        play.queue(name, 1, after=0)
    return names


def test_a_sweep_goes_to_a_dearer_cluster_only_once_the_cheap_one_has_a_full_line():
    play = Play()
    play.add_worker("dear", gpus=500, price=2)
    play.add_worker("cheap", gpus=500, price=1)

    sweep(play, MOST_STARTING + 2)

    assert Counter(play.pending(Prepare).values()) == {"cheap": MOST_STARTING, "dear": 2}


def test_a_full_line_is_refilled_in_one_batch():
    play = Play()
    play.add_worker("a", gpus=500)
    names, batch = sweep(play, 2 * MOST_STARTING), MOST_STARTING - REFILLED_AT

    for name in names[: batch - 1]:
        play.start(name)
    assert list(play.pending(Prepare)) == names[batch - 1 : MOST_STARTING]
    play.start(names[batch - 1])

    assert list(play.pending(Prepare)) == names[batch : MOST_STARTING + batch]


def test_a_line_is_long_only_by_the_copies_that_have_not_started():
    play = Play()
    play.add_worker("a", gpus=500)
    has_long_line = play.dispatcher.workers.has_long_line
    names = sweep(play, LONG_LINE)
    assert has_long_line("a")
    assert not has_long_line("removed")
    play.start(names[0])
    assert not has_long_line("a")


def test_a_worker_with_a_full_line_is_not_asked_while_another_has_room(monkeypatch):
    play, asked, predict = Play(), [], Predictor.predict
    play.add_worker("dear", gpus=500, price=2)
    play.add_worker("cheap", gpus=500, price=1)
    sweep(play, MOST_STARTING)

    def noted(predictor, *args, **options):
        asked.append(predictor.mirror.name)
        return predict(predictor, *args, **options)

    monkeypatch.setattr(Predictor, "predict", noted)
    play.queue("next", 1)
    assert asked == ["dear"]


def test_only_the_removal_of_a_finished_copy_can_wait():
    play = Play(keepRemote="0s")
    play.add_worker("a")
    play.run("finished", 1)
    play.run("cancelled", 1)

    complete = {"type": "Complete", "status": "True"}
    play.edit_copy("finished", {"status": {"succeeded": 1, "conditions": [complete]}})
    play.dispatcher.job_deleted("cancelled")

    assert play.pending(Delete).keys() == {"finished", "cancelled"}
    assert play.pending(Discard).keys() == {"finished"}
