import asyncio
import inspect
import time

from multikueue.model.errors import Problem


async def until(check, seconds=90):
    """The first truthy result of `check`, which may be async.

    A `Problem` (a 404, say), a missing field or a failed assertion in it means not yet.
    """
    deadline, pause = time.monotonic() + seconds, 0.03
    while True:
        cause = None
        try:
            result = check()
            if inspect.isawaitable(result):
                result = await result
            if result:
                return result
        except (Problem, KeyError, AssertionError) as error:
            result = cause = error
        if time.monotonic() > deadline:
            raise AssertionError(f"not within {seconds} s; last saw {result!r}") from cause
        await asyncio.sleep(pause := min(pause * 1.3, 0.3))
