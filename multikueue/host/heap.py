"""When a service collects its garbage: regularly, and in short pauses however much it holds.

A full collection walks every object, which with a million jobs would take most of the lease.
"""

import asyncio
import gc
import time

_LONGEST_PAUSE_SECONDS = 0.05
_SECONDS_BETWEEN_COLLECTIONS = 10
_RESTS_AFTER_NOTHING = 3
_OLDEST_GENERATION = 2


def collect_regularly(seconds: float = _SECONDS_BETWEEN_COLLECTIONS) -> None:
    """For as long as the event loop runs.

    Python collects by a count of objects, which a quiet service takes hours to reach. Meanwhile
    each broken connection leaves a cycle, through its exception, that holds its buffers. A healthy
    service leaves none, so a collection that finds nothing is followed by a longer rest.
    """
    later = asyncio.get_running_loop().call_later

    def collect() -> None:
        later(seconds if gc.collect() else seconds * _RESTS_AFTER_NOTHING, collect)

    later(seconds, collect)


def keep_pauses_short(longest: float = _LONGEST_PAUSE_SECONDS) -> None:
    """What is loaded by now, and what survives a slow collection, is left out of the later ones.

    It is still freed with its last reference. Only as part of a cycle does it wait for `thaw`.
    """
    began = 0.0

    def watch(phase: str, about: dict[str, int]) -> None:
        nonlocal began
        if about["generation"] != _OLDEST_GENERATION:
            return
        if phase == "start":
            began = time.thread_time()
        elif time.thread_time() - began >= longest:
            gc.freeze()

    gc.freeze()
    gc.callbacks.append(watch)


def thaw() -> None:
    """Frees what an ended term has left. It walks every object, so hold no lease meanwhile."""
    if gc.get_freeze_count():
        gc.unfreeze()
        gc.collect()
        gc.freeze()
