"""The agent as a state machine. Give it objects, answers and the time; it returns requests."""

from multikueue.admission.status import take_changed
from multikueue.agent.core.agenda import COALESCING_SECONDS
from multikueue.agent.core.answers import Answers
from multikueue.agent.core.changes import Changes, Witness
from multikueue.agent.core.in_flight import InFlight
from multikueue.agent.core.parts import Parts
from multikueue.agent.core.policy import Policy
from multikueue.agent.core.requests import Request
from multikueue.model.conditions import find_condition
from multikueue.model.resources import WORKLOAD

_STEPS_PER_POLL = 200  # so that a large change does not keep the caller from its sockets


class Controller:
    """Give it all that exists of `parts.WATCHED` before the first `poll`, or it will over-admit."""

    def __init__(
        self, policy: Policy, most_requests: int, witness: Witness = lambda *_: None
    ) -> None:
        self._policy = policy
        self._parts = parts = Parts(policy)
        self._agenda = parts.agenda
        self._cases = parts.cases
        self._scheduler = parts.cases.ledger.scheduler
        self._in_flight = InFlight(parts.agenda, parts.caches, most_requests)
        self._changes = Changes(parts, witness)
        self._sampled_at = 0.0
        answers = Answers(parts, self._changes, self._in_flight, witness)

        self.observe = self._changes.observe
        self.answered = answers.answered
        self.failed = answers.failed
        self.interests = self._changes.interests
        self.optional = parts.optional
        """To be watched too, from when the cluster serves them."""
        self.kinds = parts.kinds
        self.timers = parts.timers
        self.node_keeper = parts.node_keeper
        self.backlog = self._scheduler.backlog

    @property
    def awaits_answers(self) -> bool:
        return bool(self._in_flight)

    def has_work(self) -> bool:
        """Whether to `poll` again at once."""
        if self.interests.awaited:
            return False
        can_send = self._agenda and self._in_flight.has_room
        return bool(self._cases.unbooked or self._scheduler.has_work() or can_send)

    def poll(self, now: float) -> list[Request]:
        """Each request must be given `answered` or `failed`. Then look for new `interests`."""
        self._parts.now = now
        self.timers.fire(now)
        reconfigured = self._changes.follow_edits()
        for _ in range(_STEPS_PER_POLL):
            if not self._cases.unbooked:
                break
            self._cases.book()
        if self._cases.unbooked or self.interests.awaited:
            return []  # nothing is decided on half of the news
        self._parts.topology.catch_up(now)
        if self.node_keeper:
            self.node_keeper.catch_up(now)
        self._schedule(now)
        for subject in take_changed(self.backlog):
            self._agenda.mark_by(subject, now + COALESCING_SECONDS)
            if reconfigured:
                self._agenda.mark(subject)
        return self._take_requests(now)

    def _schedule(self, now: float) -> None:
        usage = self._policy.admission_fair_sharing
        if usage and now >= self._sampled_at + usage.usage_sampling_seconds:
            self._sampled_at = now
            self._scheduler.sample_usage(now)
            self.timers.set("sample", now + usage.usage_sampling_seconds, lambda: None)
        most_tries = self._scheduler.tries + _STEPS_PER_POLL
        for _ in range(_STEPS_PER_POLL):
            if self._scheduler.tries >= most_tries or not self._scheduler.has_work():
                break
            for key, urgent in self._cases.ledger.cycle(now):
                workload = self._parts.caches[WORKLOAD].objects[key]
                if urgent or find_condition(workload, "QuotaReserved") is None:
                    self._agenda.mark((WORKLOAD, key), urgent=urgent)
                else:
                    self._agenda.mark_by((WORKLOAD, key), now + COALESCING_SECONDS)

    def _take_requests(self, now: float) -> list[Request]:
        taken = []
        for _ in range(_STEPS_PER_POLL):
            if not self._in_flight.has_room:
                break
            # Until the scheduler is at rest, a waiting Workload may only not have had its turn.
            if (subject := self._agenda.take(only_urgent=self._scheduler.has_work())) is None:
                break
            follow_up = self._in_flight.take_follow_up(subject)
            if request := follow_up or self._parts.next_request(subject, now):
                self._in_flight.begin(subject, request)
                taken.append(request)
            else:
                self._agenda.settled(subject)
        return taken
