"""When placing gives way to submissions. No server is needed."""

import asyncio

import pytest

from multikueue.hub.leadership import rush
from multikueue.hub.leadership.rush import SUBMISSIONS, Rush

SWEEP = "team", "main"


def rush_of(submissions, has_other_work=lambda _: True):
    committed, found = asyncio.get_running_loop().create_future(), Rush(has_other_work)
    for _ in range(submissions):
        found.submitted(SWEEP, committed)
    return found, committed


def passes_at_once(found):
    with pytest.raises(StopIteration):
        found.let_pass().send(None)
    return True


async def test_a_few_submissions_delay_nothing():
    assert passes_at_once(rush_of(SUBMISSIONS - 1)[0])


async def test_a_rush_is_waited_for_until_it_is_committed(monkeypatch):
    monkeypatch.setattr(rush, "WAIT_SECONDS", 3600)
    found, committed = rush_of(SUBMISSIONS)
    placing = asyncio.create_task(found.let_pass())
    await asyncio.sleep(0)
    assert not placing.done()

    committed.set_result(None)
    await placing


async def test_one_that_never_ends_is_given_up_on_and_then_ignored_for_as_long():
    found, _ = rush_of(SUBMISSIONS)
    await found.let_pass()
    assert passes_at_once(found)


@pytest.mark.parametrize(("others_come_in", "waits"), [(1, 1), (3, 3), (None, rush.MOST_WAITS)])
async def test_it_is_waited_for_again_only_while_it_delays_nothing_else(
    monkeypatch, others_come_in, waits
):
    monkeypatch.setattr(rush, "WAIT_SECONDS", 0.001)
    asked = []

    def has_other_work(local_queue):
        asked.append(local_queue)
        return len(asked) == others_come_in

    await rush_of(SUBMISSIONS, has_other_work)[0].let_pass()
    assert asked == [SWEEP] * waits
