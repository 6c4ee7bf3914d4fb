"""One hub's connection to one worker, with the order of events that `hub.workers.link` gives."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from multikueue.dispatch.actions import Reply, Request
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.workers.mirror import MIRRORED
from multikueue.model import labels
from multikueue.model.objects import Key, Object
from multikueue.model.resources import JOB, Resource
from multikueue.model.timers import backoff
from multikueue.sim.hub.calls import perform
from multikueue.sim.hub.wire import Wire
from multikueue.sim.timeline import Process, Step
from multikueue.sim.worker.watch import Watch

_PROBE_SECONDS = 5.0
_PROBE_EVERY_SECONDS = 2.0


@dataclass
class _Outgoing:
    request: Request
    job: Object | None
    may_go: bool = False


class Link:
    def __init__(
        self, hub: Process, wire: Wire, events: Callable[[], Dispatcher], hub_id: str
    ) -> None:
        self.watches: dict[Resource, Watch] = {}
        self._hub = hub
        self._timeline = hub.timeline
        self._wire = wire
        self._name = wire.cluster.name
        self._events = events
        self._ours = f"{labels.HUB_ID}={hub_id}"
        self._connection = Process(hub.timeline, hub)
        self._lines: dict[Key, deque[_Outgoing]] = {}
        self._failures = self._unsynced = 0
        self._connection.after(self._timeline.dice.seconds(0.005, 0.5), self._connect)

    def send(self, request: Request, job: Object | None) -> Step:
        """Takes its place among the requests about its key. Call the result to let it go."""
        line, outgoing = self._lines.setdefault(request.key, deque()), _Outgoing(request, job)
        line.append(outgoing)
        return partial(self._connection.after, 0, partial(self._let_go, line, outgoing))

    def go_silent(self, seconds: float) -> None:
        """The hub notices only if a probe runs out of time."""
        for watch in self.watches.values():
            watch.stall(seconds)
        noticed = _PROBE_SECONDS + self._timeline.dice.uniform(0, _PROBE_EVERY_SECONDS)
        if noticed < seconds:
            self.break_off(noticed)

    def break_off(self, seconds: float = 0) -> None:
        self._connection.after(seconds, self._lost)

    def close(self) -> None:
        self._connection.alive = False
        for watch in self.watches.values():
            watch.close()
        self.watches, self._lines = {}, {}

    def _connect(self) -> None:
        if self._wire.is_cut:
            self.break_off(_PROBE_SECONDS)
            return
        cluster, dice = self._wire.cluster, self._timeline.dice
        self._events().workers.found(self._name, cluster.id)
        for resource in (*MIRRORED, JOB):
            selector = "" if resource in MIRRORED else self._ours
            watch = Watch(self._connection, cluster.api, resource, self._seen, selector)
            self.watches[resource] = watch
            self._connection.after(dice.seconds(0.001, 0.1), partial(watch.open, self._synced))
        self._unsynced = len(self.watches)

    def _seen(self, resource: Resource, key: Key, obj: Object | None) -> None:
        self._events().workers.changed(self._name, resource, key, obj)

    def _synced(self) -> None:
        self._unsynced -= 1
        if not self._unsynced:
            self._failures = 0
            self._timeline.tell("hub", f"is connected to {self._name}")
            self._events().workers.synced(self._name)

    def _lost(self) -> None:
        self.close()
        if not self._failures:
            self._timeline.tell("hub", f"has lost {self._name}")
        self._failures += 1
        self._events().workers.lost(self._name, "it cannot be reached", silent=True)
        self._connection = Process(self._timeline, self._hub)
        self._connection.after(backoff(self._failures, first=0.1, longest=2), self._connect)

    def _let_go(self, line: deque[_Outgoing], outgoing: _Outgoing) -> None:
        outgoing.may_go = True
        if line[0] is outgoing:
            self._perform(line)

    def _perform(self, line: deque[_Outgoing]) -> None:
        carry = partial(self._wire.carry, self._connection)
        replied = partial(self._replied, line, self._timeline.now)
        perform(line[0].request, line[0].job, carry, replied)

    def _replied(self, line: deque[_Outgoing], sent_at: float, reply: Reply) -> None:
        request = line.popleft().request
        if line and line[0].may_go:
            self._perform(line)
        self._events().replied(request, replace(reply, sent_at=sent_at))
