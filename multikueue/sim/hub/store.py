"""The hub's store: what etcd has committed, and what one leader has staged on top of it."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from multikueue.model.objects import Key, Object
from multikueue.model.resources import Resource
from multikueue.sim.timeline import Process, Step, Timeline

Address = tuple[Resource, Key]


class Entry(NamedTuple):
    obj: Object
    record: bytes = b"null"


class Change(NamedTuple):
    address: Address
    entry: Entry | None


class Etcd:
    def __init__(self, timeline: Timeline) -> None:
        self.entries: dict[Address, Entry] = {}
        self.observers: list[Callable[[Address, Entry | None, Entry | None], None]] = []
        self.leader: Process | None = None
        self.slow_until = 0.0
        self._timeline = timeline

    def is_led_by(self, writer: Process) -> bool:
        return writer is self.leader

    def commit(self, writer: Process, changes: list[Change]) -> bool:
        if not self.is_led_by(writer):
            return False
        for address, entry in changes:
            old = self.entries.get(address)
            _apply(self.entries, address, entry)
            self._timeline.last_write = self._timeline.now
            for observer in self.observers:
                observer(address, old, entry)
        return True

    def latency(self) -> float:
        slow = self._timeline.now < self.slow_until
        return self._timeline.dice.seconds(0.001, 3 if slow else 0.02)


class Staging:
    """Changes commit in order, in groups that may be cut anywhere. A refusal ends the term."""

    def __init__(self, process: Process, etcd: Etcd, deposed: Step) -> None:
        self.latest = dict(etcd.entries)
        self._process = process
        self._timeline = process.timeline
        self._etcd = etcd
        self._deposed = deposed
        self._queued: deque[Change | Step] = deque()
        self._is_busy = False

    def stage(self, address: Address, entry: Entry | None) -> None:
        _apply(self.latest, address, entry)
        self._enqueue(Change(address, entry))

    def barrier(self, then: Step) -> None:
        """Once all that is staged is committed, and this hub has led since the call."""
        self._enqueue(then)

    def _enqueue(self, item: Change | Step) -> None:
        self._queued.append(item)
        if not self._is_busy:
            self._is_busy = True
            self._process.after(0, self._send)

    def _send(self) -> None:
        dice, waiting = self._timeline.dice, len(self._queued)
        self._is_busy = waiting > 0
        if waiting:
            size = dice.randint(1, waiting) if dice.chance(0.3) else waiting
            group = [self._queued.popleft() for _ in range(size)]
            # It is on its way now, and arrives whatever becomes of its sender.
            self._timeline.after(self._etcd.latency(), partial(self._arrive, group))

    def _arrive(self, group: list[Change | Step]) -> None:
        changes = [item for item in group if isinstance(item, Change)]
        waiters = [item for item in group if not isinstance(item, Change)]
        committed = self._etcd.commit(self._process, changes)
        answer = partial(self._committed, waiters) if committed else self._deposed
        self._process.after(self._etcd.latency(), answer)

    def _committed(self, waiters: list[Step]) -> None:
        for waiter in waiters:
            self._process.after(0, waiter)
        self._send()


def _apply(entries: dict[Address, Entry], address: Address, entry: Entry | None) -> None:
    if entry is None:
        entries.pop(address, None)
    else:
        entries[address] = entry
