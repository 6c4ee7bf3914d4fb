"""Keeps a preemptor to its plan while its victims stop, one after another.

With only some of them gone, a fresh nomination could choose other flavors, and so waste the
evictions or add to them. The plan lapses, since a victim may take very long to stop.
"""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from multikueue.admission.fitting.lacks import lacks_of
from multikueue.admission.fitting.nomination import Nomination, nominate, refused
from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.queueing.groups import Waiting
from multikueue.dispatch.jobs.loans import why_never_lent
from multikueue.model.objects import Key
from multikueue.model.timers import Timers

_PATIENCE_SECONDS = 10.0


@dataclass(slots=True)
class _Plan:
    waiting: Waiting
    nomination: Nomination
    lapses_at: float | None = None
    """Set when the first victim has gone."""


class Preemptors:
    def __init__(self, backlog: Backlog, timers: Timers) -> None:
        self._backlog = backlog
        self._timers = timers
        self._plans: dict[Key, _Plan] = {}

    def remember(self, waiting: Waiting, nomination: Nomination) -> None:
        self.forget(waiting.key)
        self._plans[waiting.key] = _Plan(waiting, nomination)

    def forget(self, key: Key) -> None:
        if self._plans.pop(key, None):
            self._timers.cancel((self, key))

    def nominate(self, waiting: Waiting, now: float) -> Nomination:
        graph, plan = self._backlog.graph, self._plans.get(waiting.key)
        if plan and plan.waiting is waiting:
            left = tuple(
                victim._replace(holder=holder, queue=graph.queues[holder.queue])
                for victim in plan.nomination.victims
                if (holder := graph.holders.get(victim.holder.key)) and holder.evicted
            )
            if 0 < len(left) < len(plan.nomination.victims):
                plan.lapses_at = plan.lapses_at or now + _PATIENCE_SECONDS
                lapse = partial(self._lapse, waiting.key, left[0].queue.name)
                self._timers.set((self, waiting.key), plan.lapses_at, lapse)
                return Nomination(plan.nomination.assignment, left)
        if never := why_never_lent(graph, waiting.shape):
            return refused(never, hopeless=True)
        found = nominate(graph, waiting.shape, queued_at=waiting.queued_at)
        return found if found.succeeds else replace(found, lacks=lacks_of(graph, waiting.shape))

    def _lapse(self, key: Key, queue: str) -> None:
        self.forget(key)
        self._backlog.wake_tree(queue, hopeless=False)
