"""Whatever a worker says or does to a copy, the hub goes on."""

from multikueue.dispatch.actions import Delete, Prepare, Start
from multikueue.model import labels
from multikueue.model.errors import ApiError
from tests.dispatch.playing import Play


def test_a_refusal_that_quotes_the_whole_job_is_stored_short():
    play = Play()
    play.add_worker("a")
    play.queue("train", 1)

    play.answer(Prepare, "train", error=ApiError(422, "Invalid", "x" * 600_000))

    assert play.summary("train").state == "Failed"
    assert 100 < len(play.summary("train").reason) <= 1024


def test_a_job_is_not_invalid_everywhere_while_a_worker_is_on_hold():
    play = Play()
    play.add_worker("a")
    play.add_worker("b", spec={"stopPolicy": "Hold"})
    play.queue("train", 1)

    play.answer(Prepare, "train", error=ApiError(422, "Invalid", "against a policy"))

    assert play.states() == {"train": "Waiting"}


def test_a_copy_that_loses_its_label_runs_on():
    play = Play()
    play.add_worker("a")
    play.run("train", 1)

    play.edit_copy("train", {"metadata": {"labels": {labels.ORIGIN_UID: None}}})

    assert play.states() == {"train": "Running"}
    assert play.pending(Delete) == {}


def test_a_start_that_a_policy_undoes_is_not_sent_again():
    play = Play()
    play.add_worker("a")
    play.queue("train", 1)
    play.prepare("train")

    play.answer(Start, "train", copy=play.edit_copy("train", {}))
    play.wait(10)

    assert play.pending(Start) == {}
    assert play.pending(Delete) == {"train": "a"}
