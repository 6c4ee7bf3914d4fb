"""Ctrl-C ends the process at once, except while there is something to clean up.

A KeyboardInterrupt in the middle of an import is not safe: libraries swallow it, or turn it into
another error.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


def end_at_ctrl_c() -> None:
    """Unless it is ignored, as for a script's background job."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def cleaning_up_at_ctrl_c() -> Iterator[None]:
    """Within it Ctrl-C is a KeyboardInterrupt, by which `asyncio.run` cancels its task."""
    if signal.getsignal(signal.SIGINT) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        end_at_ctrl_c()
