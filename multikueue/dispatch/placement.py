"""Chooses a job's global flavors and its cluster together.

So the hub never holds global quota for a job that no cluster can take.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment, Fit, Shape
from multikueue.admission.feasibility import why_never
from multikueue.admission.holders import Holder
from multikueue.admission.nomination import Nomination, nominate, refused
from multikueue.admission.preemption import find_victims
from multikueue.admission.queues import Flavor, Queue
from multikueue.admission.reasons import Reason, Remark, Vetoed
from multikueue.admission.tree import Trial
from multikueue.dispatch import prediction
from multikueue.dispatch.charges import charges_for
from multikueue.dispatch.copies import Pin
from multikueue.dispatch.jobs import Job, wishes_of
from multikueue.dispatch.mirror import Mirror
from multikueue.dispatch.prediction import Offer, OnCluster
from multikueue.dispatch.ranking import rank
from multikueue.dispatch.records import Charge, usage_of
from multikueue.dispatch.survey import Survey, survey
from multikueue.dispatch.world import World
from multikueue.model.pods import PodSet

_MOST_OPTIONS = 64
_BUSY = Remark("it is still starting the jobs that it was sent")
_NOWHERE = Remark("no cluster can run it")


@dataclass(frozen=True, slots=True)
class Placement:
    queue: str
    charges: tuple[Charge, ...]
    offer: Offer
    pins: dict[str, Pin]


def claim_token(job: Job) -> tuple[Job, str]:
    """The key under which a mirror keeps room for a job that cannot take it just yet."""
    return job, "claim"


class Placer:
    def __init__(self, world: World) -> None:
        self._world = world
        self._graph = world.graph
        self.awaiting_room: defaultdict[str, set[str]] = defaultdict(set)
        """By cluster: the queues in which some job found it full."""

    def nominate(self, job: Job, shape: Shape, *, preempt: bool = True) -> Nomination:
        """The payload of one that succeeds is a `Placement`. Nothing is charged yet."""
        queue = self._graph.route(shape.local_queue)
        if not isinstance(queue, Queue):
            return refused([queue], hopeless=True)
        workers = survey(self._world, queue, shape)
        if not workers.usable:
            reasons = why_never(self._graph, shape) or (_NOWHERE, *workers.reasons)
            return refused(reasons, hopeless=True)
        with Trial() as trial:
            self._set_aside(trial, [job, claim_token(job)], workers)
            return _Search(self._world, job, shape, queue, workers).run(preempt, self._full)

    def free_room_for(self, job: Job, *, away_from: str | None = None) -> Placement | None:
        """Where it could go at once, out of turn and preempting no one."""
        if (shape := job.shape) is None:
            return None
        if away_from:
            wishes = wishes_of(shape)
            shape = replace(
                shape, extra=replace(wishes, avoided=(*wishes.avoided, (away_from, "")))
            )
        placement: Placement | None = self.nominate(job, shape, preempt=False).payload
        return placement

    def _full(self, queue: Queue, workers: Survey) -> None:
        for mirror in workers.usable:
            self.awaiting_room[mirror.name].add(queue.name)

    def _set_aside(self, trial: Trial, tokens: Sequence[object], workers: Survey) -> None:
        """What a job holds already must not stand in its own way."""
        for graph in (self._graph, *(mirror.graph for mirror in workers.usable)):
            for token in tokens:
                if holder := graph.holders.get(token):
                    trial.charge(graph.queues[holder.queue], holder.usage, -1)


class _Search:
    def __init__(self, world: World, job: Job, shape: Shape, queue: Queue, workers: Survey):
        self._world = world
        self._graph = world.graph
        self._queued_at = job.record.received_at
        self._shape = shape
        self._queue = queue
        self._workers = workers
        self._blocked: Assignment | None = None
        self._limits: list[Reason] = []
        self._verdicts: dict[str, list[Reason]] = {mirror.name: [] for mirror in workers.usable}

    def run(self, preempt: bool, full: Callable[[Queue, Survey], None]) -> Nomination:
        """Free room anywhere comes before any preemption, and a worker's own before the hub's."""
        options = []
        for option in self._options(preempt=False):
            if offer := self._best_offer(option, preempt=False):
                return self._nomination(option, offer)
            options.append(option)
        full(self._queue, self._workers)
        if preempt and (found := self._displacing(options) or self._preempting()):
            return found
        verdicts = (OnCluster(name, tuple(why)) for name, why in self._verdicts.items() if why)
        reasons = (*verdicts, *self._limits, *self._workers.reasons)
        if self._blocked and not options:  # it keeps quota back from later borrowers
            return Nomination(replace(self._blocked, reasons=reasons))
        return refused(reasons)

    def _displacing(self, options: list[Assignment]) -> Nomination | None:
        if any(_BUSY in why for why in self._verdicts.values()):
            return None  # it has room there, in a moment
        for option in options:
            if offer := self._best_offer(option, preempt=True):
                return self._nomination(option, offer)
        return None

    def _preempting(self) -> Nomination | None:
        """Victims that free both the global quota and room on one cluster."""
        policy = self._queue.spec.preemption
        if policy.within_cluster_queue == policy.reclaim_within_cohort == "Never":
            return None
        for option in self._options(preempt=True):

            def makes_room(gone: Sequence[Holder], option: Assignment = option) -> bool:
                return self._offer_without(gone, option) is not None

            victims = find_victims(
                self._graph,
                self._shape,
                option,
                queued_at=self._queued_at,
                eligible=self._is_reachable,
                also_fits=makes_room,
            )
            if offer := self._offer_without([victim.holder for victim in victims], option):
                if victims:
                    found = self._nomination(option, offer)
                    needy = replace(found.assignment, fit=Fit.NEEDS_PREEMPTION)
                    return replace(found, assignment=needy, victims=victims)
                if option.fits:
                    return None  # jobs that have ended are about to make room
        return None

    def _options(self, *, preempt: bool) -> Iterator[Assignment]:
        """Global assignments, the queue's own choice first and then those that avoid its flavors."""
        pending: deque[frozenset[tuple[str, str]]] = deque([frozenset()])
        seen = set(pending)
        while pending:
            ruled_out = pending.popleft()

            def veto(
                pod_set: PodSet,
                _: Mapping[str, int],
                flavor: Flavor,
                out: frozenset[tuple[str, str]] = ruled_out,
            ) -> str | None:
                key = pod_set.name, flavor.name
                return "tried" if key in out else None

            found = nominate(
                self._graph,
                self._shape,
                queued_at=self._queued_at,
                veto=veto,
                preempt=preempt,
                eligible=self._is_reachable,
            )
            option = found.assignment
            if not found.succeeds:
                self._note_limits(option, first=not ruled_out)
                continue
            yield option
            for pod_set in option.pod_sets:
                for flavor in dict.fromkeys(pod_set.flavors.values()):
                    fewer = ruled_out | {(pod_set.name, flavor)}
                    if fewer not in seen and len(seen) < _MOST_OPTIONS:
                        seen.add(fewer)
                        pending.append(fewer)

    def _note_limits(self, failed: Assignment, *, first: bool) -> None:
        self._limits += (reason for reason in failed.reasons if not isinstance(reason, Vetoed))
        if first and failed.fit is Fit.NEEDS_PREEMPTION:
            self._blocked = failed

    def _best_offer(self, option: Assignment, *, preempt: bool) -> Offer | None:
        offers = []
        for mirror in self._workers.usable:
            answer = self._ask(mirror, option, preempt=preempt)
            if isinstance(answer, Offer) and not mirror.is_busy:
                offers.append(answer)
            elif not preempt:
                self._verdicts[mirror.name] += (_BUSY,) if isinstance(answer, Offer) else answer
        return self._best(offers)

    def _offer_without(self, gone: Sequence[Holder], option: Assignment) -> Offer | None:
        offers = []
        for mirror in self._workers.usable:
            with Trial() as trial:
                for holder in _holders_on(mirror, [each.key for each in gone]):
                    trial.charge(mirror.graph.queues[holder.queue], holder.usage, -1)
                if isinstance(answer := self._ask(mirror, option, preempt=False), Offer):
                    offers.append(answer)
        return self._best(offers)

    def _ask(
        self, mirror: Mirror, option: Assignment, *, preempt: bool
    ) -> Offer | Sequence[Reason]:
        shape = replace(self._shape, pod_sets=prediction.sized(self._shape.pod_sets, option))
        chargeable = prediction.flavors_of(self._graph, option)
        return prediction.predict(mirror, shape, chargeable, preempt=preempt)

    def _best(self, offers: list[Offer]) -> Offer | None:
        now, places = self._world.now(), self._workers.usable
        return min(offers, key=lambda offer: rank(offer, places[offer.mirror], now), default=None)

    def _nomination(self, option: Assignment, offer: Offer) -> Nomination:
        charges = charges_for(self._shape.pod_sets, option, offer.assignment)
        pins = prediction.pins_for(offer, prediction.flavors_of(self._graph, option))
        placement = Placement(self._queue.name, charges, offer, pins)
        return Nomination(replace(option, usage=usage_of(charges)), payload=placement)

    def _is_reachable(self, holder: Holder) -> bool:
        run = holder.key.run
        return run is not None and self._world.federation.mirror_of(run.cluster_id) is not None


def _holders_on(mirror: Mirror, jobs: Sequence[Job]) -> Iterator[Holder]:
    """What these jobs hold there, and what jobs that have ended still do."""
    for job in jobs:
        attempt = job.record.open
        reserved = mirror.holder_for(attempt.copy_uid) if attempt else None
        if holder := reserved or mirror.graph.holders.get(job):
            yield holder
    yield from map(mirror.graph.holders.__getitem__, mirror.leaving)
