"""Which workers' holders have changed lately, so that nothing need look at all the others."""

from collections.abc import Iterator
from functools import partial

from multikueue.dispatch.workers.mirror import Mirror


class Turnover:
    def __init__(self) -> None:
        self.count = 0
        """Of the changes so far."""
        self._latest: dict[str, int] = {}  # each worker's last change, the most recent last

    def follow(self, mirror: Mirror) -> None:
        mirror.graph.on_charge = partial(self._note, mirror.name)

    def forget(self, worker: str) -> None:
        self._latest.pop(worker, None)

    def since(self, count: int) -> Iterator[str]:
        for worker, latest in reversed(self._latest.items()):
            if latest <= count:
                return
            yield worker

    def _note(self, worker: str) -> None:
        self.count += 1
        self.forget(worker)
        self._latest[worker] = self.count
