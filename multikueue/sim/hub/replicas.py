"""The hub's replicas: one leads at a time, though more may believe that they do."""

from collections.abc import Sequence

from multikueue.dispatch.policy import Policy
from multikueue.sim.hub.store import Etcd
from multikueue.sim.hub.term import Term
from multikueue.sim.hub.wire import Wire
from multikueue.sim.timeline import Step, Timeline

_LEASE_SECONDS = 4.0


class Replicas:
    def __init__(
        self, timeline: Timeline, etcd: Etcd, policy: Policy, wires: Sequence[Wire]
    ) -> None:
        self._timeline = timeline
        self._etcd = etcd
        self._policy = policy
        self._wires = wires
        self._terms: list[Term] = []
        self._ambushes: list[tuple[int, Step]] = []
        self._steps = 0

    @property
    def newest(self) -> Term:
        return self._terms[-1]

    @property
    def running(self) -> list[Term]:
        return [term for term in self._terms if term.process.alive]

    def elect(self) -> None:
        self._timeline.tell("hub", f"term {len(self._terms) + 1} begins")
        term = Term(self._timeline, self._etcd, self._policy, self._wires, self._stepped)
        self._terms.append(term)

    def crash(self, seconds: float) -> None:
        """Also what a commit of unknown outcome comes to: one that is in flight may yet land."""
        if self._is_led():
            self.newest.end()
            self._timeline.after(seconds, self.elect)

    def freeze(self, seconds: float) -> None:
        if not self._is_led():
            return
        term = self.newest
        term.process.freeze(seconds)
        if seconds > _LEASE_SECONDS:
            self._timeline.after(_LEASE_SECONDS, self.elect)
            self._timeline.after(seconds + self._timeline.dice.uniform(0, 2), term.end)

    def ambush(self, steps: int, step: Step) -> None:
        """Strikes between two of the hub's steps, where a time chosen blindly seldom would."""
        self._ambushes.append((self._steps + steps, step))

    def call_off_ambushes(self) -> None:
        self._ambushes.clear()

    def _is_led(self) -> bool:
        return self.newest.process.alive and not self.newest.process.frozen

    def _stepped(self) -> None:
        self._steps += 1
        for due, step in self._ambushes:
            if due == self._steps:
                self._timeline.after(self._timeline.dice.seconds(0.00001, 0.02), step)
