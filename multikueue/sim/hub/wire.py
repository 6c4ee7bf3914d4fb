"""The way from any hub to one worker, and all that can go wrong on it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from multikueue.kube.client import REQUEST_SECONDS, Unreachable
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Key, Object
from multikueue.model.resources import Resource
from multikueue.sim.fleets import Flaw
from multikueue.sim.hub.calls import Answered
from multikueue.sim.timeline import Process, Timeline
from multikueue.sim.worker.cluster import Cluster
from multikueue.sim.worker.rest import Call, serve

_MISHAP_RATE = 0.12  # of each kind, during a storm
_LATEST_SECONDS = 90


class Refusal(NamedTuple):
    """A policy on the worker, against the hub alone."""

    method: str
    code: int
    until: float


class Wire:
    def __init__(self, timeline: Timeline, cluster: Cluster) -> None:
        self.cluster = cluster
        self.cut_until = 0.0
        self.stormy_until = 0.0
        self.refusals = [Refusal("POST", 403, float("inf"))] * (cluster.flaw is Flaw.REFUSES)
        self.calls = 0
        self.observers: list[Callable[[Call, Object | None, Object | Problem], None]] = []
        """Each gets a call that arrived, the object that it found, and its answer."""
        self._timeline = timeline
        self._dice = timeline.dice
        self._last_patches: dict[tuple[Resource, Key], Call] = {}

    @property
    def is_cut(self) -> bool:
        return self._timeline.now < self.cut_until

    def carry(self, caller: Process, call: Call, answered: Answered) -> None:
        """The caller hears once: the answer, or at its deadline that none came."""
        deadline, heard = self._timeline.now + REQUEST_SECONDS, False

        def hear(answer: Object | Problem) -> None:
            nonlocal heard
            if not heard:
                heard = True
                answered(answer)

        def arrive() -> None:
            answer = self._serve(call)
            self._haunt(call)
            if self._mishap():
                self._timeline.tell(self.cluster.name, f"the answer to {call} is lost")
                caller.after(self._dice.seconds(0.01, 60), partial(hear, Unreachable("reset")))
            else:
                caller.at(self._arrival(), partial(hear, answer))

        self.calls += 1
        caller.at(deadline, partial(hear, Unreachable("no answer in time")))
        if self._mishap() or (self.is_cut and self._dice.chance(0.5)):
            self._timeline.tell(self.cluster.name, f"{call} is lost")
            return
        self._timeline.at(self._arrival(), arrive)
        if self._mishap():
            again = self._dice.seconds(0.01, _LATEST_SECONDS)
            self._timeline.after(again, partial(self._serve, call, " again"))

    def _haunt(self, call: Call) -> None:
        """An old patch arrives again at the worst moment: just as a new copy has its name."""
        old = self._last_patches.get((call.resource, call.key))
        if call.method == "PATCH":
            self._last_patches[call.resource, call.key] = call
        elif call.method == "POST" and old and self._dice.chance(0.5):
            self._serve(old, " again")

    def _mishap(self) -> bool:
        return self._timeline.now < self.stormy_until and self._dice.chance(_MISHAP_RATE)

    def _arrival(self) -> float:
        least, most = (1, _LATEST_SECONDS) if self._mishap() else (0.001, 0.05)
        return max(self._timeline.now, self.cut_until) + self._dice.seconds(least, most)

    def _serve(self, call: Call, remark: str = "") -> Object | Problem:
        api, now = self.cluster.api, self._timeline.now
        found = api.objects[call.resource].get(call.key)
        codes = [r.code for r in self.refusals if r.method == call.method and now < r.until]
        answer = ApiError(codes[0], "Refused", "a policy refuses it") if codes else serve(api, call)
        outcome = answer.code if isinstance(answer, ApiError) else "ok"
        self._timeline.tell(self.cluster.name, f"gets {call}{remark}: {outcome}")
        for observer in self.observers:
            observer(call, found, answer)
        return answer
