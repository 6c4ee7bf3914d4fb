"""Workers are let in as the event loop keeps up. The clock and the loop's delays are simulated."""

import asyncio
from itertools import repeat
from types import SimpleNamespace

from multikueue.hub.workers import turnstile
from multikueue.hub.workers.turnstile import Turnstile


async def entries(monkeypatch, workers, delays):
    """For each worker, how many times the loop had woken the turnstile when it was let in."""
    woken = []

    async def sleep(seconds):
        await asyncio.sleep(0)
        woken.append(seconds + next(delays, 0))

    monkeypatch.setattr(turnstile, "time", SimpleNamespace(monotonic=lambda: sum(woken)))
    monkeypatch.setattr(turnstile, "asyncio", SimpleNamespace(Lock=asyncio.Lock, sleep=sleep))
    gate = Turnstile()

    async def connect():
        await gate.enter()
        return len(woken)

    return await asyncio.gather(*(connect() for _ in range(workers)))


async def test_the_next_worker_waits_only_while_the_loop_is_behind(monkeypatch):
    assert await entries(monkeypatch, 4, iter([0, 0, 0.3, 0.1, 0])) == [1, 2, 5, 6]


async def test_a_hub_that_is_always_behind_still_connects(monkeypatch):
    assert await entries(monkeypatch, 2, repeat(0.3)) == [10, 20]
