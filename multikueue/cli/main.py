"""Where `multikueue` starts. It imports nothing slow before Ctrl-C is safe."""

import gc
import sys

from multikueue.cli.interrupts import end_at_ctrl_c

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000  # imports and decoded JSON make many, and few cycles


def main() -> None:
    end_at_ctrl_c()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    from multikueue.cli.commands import run

    code = run()
    gc.freeze()  # or Python would search all that was imported for cycles, on its way out
    sys.exit(code)
