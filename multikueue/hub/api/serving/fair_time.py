"""Keeps one caller from holding the event loop, whatever its requests cost.

The time of each step of its work is counted. Where that work can pause, it waits until the others
have had as much.
"""

import asyncio
import time
import types
from collections.abc import Coroutine, Generator
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from multikueue.hub.api.serving.token_bucket import TokenBucket

_SHARE_OF_THE_TIME = 0.5
_BURST_SECONDS = 0.02

_T = TypeVar("_T")


class TimeShare:
    def __init__(self) -> None:
        self.seconds = TokenBucket(_SHARE_OF_THE_TIME, _BURST_SECONDS)
        self.line = asyncio.Lock()


SHARE: ContextVar[TimeShare | None] = ContextVar("share", default=None)
"""That of the request which this task serves. With none, its time is not limited."""


async def counted(work: Coroutine[Any, Any, _T]) -> _T:
    share = SHARE.get()
    return await (_step_by_step(work, share) if share else work)


def is_overdrawn() -> bool:
    return bool((share := SHARE.get()) and share.seconds.debt() > 0)


async def take_turn() -> None:
    if (share := SHARE.get()) and share.seconds.debt() > 0:
        async with share.line:  # or all of them would wake together
            await asyncio.sleep(share.seconds.debt())


@types.coroutine
def _step_by_step(work: Coroutine[Any, Any, _T], share: TimeShare) -> Generator[Any, None, _T]:
    resume = partial(work.send, None)
    while True:
        began = time.monotonic()  # not CPU time, of which a busy machine gives the hub little
        try:
            awaited = resume()
        except StopIteration as end:
            result: _T = end.value
            return result
        finally:
            if SHARE.get():
                share.seconds.spend(time.monotonic() - began)
        try:
            yield awaited
            resume = partial(work.send, None)
        except BaseException as error:
            resume = partial(work.throw, error)
