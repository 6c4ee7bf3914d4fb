"""When placing gives way to submissions. No server is needed."""

import asyncio

import pytest

from multikueue.hub.leadership import rush
from multikueue.hub.leadership.rush import SUBMISSIONS, Rush


def rush_of(submissions):
    committed, found = asyncio.get_running_loop().create_future(), Rush()
    for _ in range(submissions):
        found.submitted(committed)
    return found, committed


def passes_at_once(found):
    with pytest.raises(StopIteration):
        found.let_pass().send(None)
    return True


async def test_a_few_submissions_delay_nothing():
    assert passes_at_once(rush_of(SUBMISSIONS - 1)[0])


async def test_a_rush_is_waited_for_until_it_is_committed(monkeypatch):
    monkeypatch.setattr(rush, "LONGEST_SECONDS", 3600)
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
