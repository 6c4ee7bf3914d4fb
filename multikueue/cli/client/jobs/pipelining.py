"""Sends many jobs without waiting for each one's answer."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator

from multikueue.cli.client.jobs.submissions import Answer, Create, Submission, hub_is_away

_SENT_AT_ONCE = 16


async def answers(
    create: Create, jobs: list[Submission]
) -> AsyncGenerator[tuple[Submission, Answer], None]:
    """In order. No job passes one that is a whole window ahead. It stops if the hub goes away."""
    unsent, window = deque(jobs), deque[tuple[Submission, asyncio.Task[Answer]]]()
    try:
        while unsent or window:
            while unsent and len(window) < _SENT_AT_ONCE:
                job = unsent.popleft()
                window.append((job, asyncio.create_task(create(job))))
            job, task = window.popleft()
            if hub_is_away(answer := await task):
                unsent.clear()
            yield job, answer
    finally:
        for _, task in window:
            task.cancel()
