"""A worker's events are read at once, or in rounds. The tests begin each round themselves."""

import asyncio
from types import SimpleNamespace

import pytest

from multikueue.hub.workers import news_rounds
from multikueue.hub.workers.news_rounds import ROUND_SECONDS, NewsRounds


@pytest.fixture
async def alarms(monkeypatch):
    """Each as when it would ring, and what it calls. The time stands at 0.1."""
    alarms = []
    loop = SimpleNamespace(
        time=lambda: 0.1,
        call_later=lambda seconds, call: alarms.append((0.1 + seconds, call)),
        call_soon=asyncio.get_running_loop().call_soon,
    )
    stand_in = SimpleNamespace(Event=asyncio.Event, get_running_loop=lambda: loop)
    monkeypatch.setattr(news_rounds, "asyncio", stand_in)
    return alarms


async def read(rounds, events, heard):
    while (event := await events.get()) is not None:
        await rounds.join()
        heard.append(event)


async def come_to_rest():
    for _ in range(10):
        await asyncio.sleep(0)


async def test_news_is_heard_at_once_while_the_line_is_short(alarms):
    await NewsRounds().join()
    assert alarms == []


async def test_one_round_takes_in_all_that_each_watch_has_and_nothing_later(alarms):
    rounds, heard, jobs, workloads = NewsRounds(), [], asyncio.Queue(), asyncio.Queue()
    rounds.are_needed = True
    async with asyncio.TaskGroup() as tasks:
        for events, names in ((jobs, "abc"), (workloads, "xy")):
            tasks.create_task(read(rounds, events, heard))
            for name in names:
                events.put_nowait(name)
        await come_to_rest()
        [(at, begin)] = alarms
        assert (at, heard) == (pytest.approx(ROUND_SECONDS), [])

        begin()
        await come_to_rest()
        jobs.put_nowait("d")
        await come_to_rest()
        assert heard == list("abcxy")

        alarms[1][1]()
        jobs.put_nowait(None)
        workloads.put_nowait(None)
    assert heard == list("abcxyd")
