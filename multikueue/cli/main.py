"""Where `multikueue` starts. It imports nothing slow before Ctrl-C is safe."""

import atexit
import gc
import io
import os
import sys
from contextlib import ExitStack

from multikueue.cli.interrupts import end_at_ctrl_c

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000  # imports and decoded JSON make many, and few cycles


def main() -> None:
    end_at_ctrl_c()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    _mend_output()
    last_steps = ExitStack()
    atexit.register(last_steps.close)  # which runs after those that libraries register
    from multikueue.cli.commands import run

    code = run()
    last_steps.callback(_leave, code)
    sys.exit(code)


def _leave(code: int) -> None:
    """All that Python has left to do is free each object, which takes milliseconds."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _mend_output() -> None:
    """It may be closed, as by `>&-`, or in an encoding that lacks the characters of a bar."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="replace")
