"""Asks before a step that cannot be taken back."""

import asyncio
import sys

from multikueue.model.errors import Problem


async def confirm(question: str, *, yes: bool) -> None:
    """Raises a Problem unless the answer is yes."""
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise Problem("nothing was changed: there is no terminal to ask on; --yes agrees")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    # A blocking read would not notice Ctrl-C, which only cancels this task.
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    if sys.stdin.buffer.readline().strip().lower() not in (b"y", b"yes"):
        raise Problem("nothing was changed")
