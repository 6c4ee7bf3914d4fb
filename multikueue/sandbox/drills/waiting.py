"""Waiting for what a sound fleet does sooner or later."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from multikueue.model.errors import Problem

PATIENCE_SECONDS = 90
"""Long, so that a busy machine fails no drill."""
_LOOK_SECONDS = 0.05

_T = TypeVar("_T")


class Failure(Exception):
    """The fleet did not do what a drill expects of it."""


@asynccontextmanager
async def expecting(what: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            yield
    except TimeoutError:
        raise Failure(f"waited {PATIENCE_SECONDS} s for {what}") from None


async def until(check: Callable[[], Awaitable[_T | None]], every: float = _LOOK_SECONDS) -> _T:
    """A `Problem` means not yet. It asks again and again, since faults break watches."""
    while True:
        with suppress(Problem):
            if found := await check():
                return found
        await asyncio.sleep(every)
