"""Chooses a job's global flavors and its cluster together.

So the hub never holds global quota for a job that no cluster can take.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.feasibility import why_never
from multikueue.admission.fitting.lacks import lacks_of, may_rest
from multikueue.admission.fitting.nomination import Nomination, refused
from multikueue.admission.fitting.supplies import Lack
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Trial
from multikueue.admission.reasons import Remark
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.arrivals import Arrivals
from multikueue.dispatch.placement.books import Books, claim_token, discount
from multikueue.dispatch.placement.candidates import CandidateCache
from multikueue.dispatch.placement.held_room import discount_own, leave_room_to_tickets, racers_of
from multikueue.dispatch.placement.inquiry import Inquiry
from multikueue.dispatch.placement.making_way import is_due
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.placement.prediction import Predictor
from multikueue.dispatch.placement.reservations import Reservations
from multikueue.dispatch.placement.search import Search
from multikueue.dispatch.placement.shortlist import Shortlist
from multikueue.dispatch.placement.surroundings import FleetSurroundings
from multikueue.dispatch.world import World

FEW_WORKERS = 4
"""Up to this many are all asked about each job, and all named in its reason."""

_NOWHERE = Remark("no cluster can run it")
_PAUSED = Remark("the fleet is paused; `multikueue cluster resume` lets jobs start")
_OUT_OF_SPACE = Remark("etcd is almost full; jobs start again once an admin has deleted some")
_RESTORED = Remark("the hub was restored from a backup; see `multikueue cluster resume`")


class Placer:
    def __init__(
        self,
        world: World,
        candidates: CandidateCache,
        books: Books,
        reservations: Reservations,
        arrivals: Arrivals,
    ) -> None:
        self._world = world
        self._graph = world.graph
        self._candidates = candidates
        self._books = books
        self._reservations = reservations
        self._arrivals = arrivals
        self.awaiting_news: defaultdict[str | None, dict[str, None]] = defaultdict(dict)
        """By cluster, or None for any: the queues of jobs that could not say what they lack."""
        self.awaiting_tickets: dict[str, None] = {}
        """The queues in which some job could not race, for the limits on races."""

    def nominate(
        self, job: Job, shape: Shape, *, in_turn: bool = True, patient: bool = True
    ) -> Nomination:
        """The payload of one that succeeds is its placements: one to send to, or some to race.

        Out of turn, a job preempts no one. Nothing is charged yet.
        """
        queue = self._graph.route(shape.local_queue)
        if not isinstance(queue, Queue):
            return refused([queue], hopeless=True)
        if halt := _why_halted(self._world):
            return refused([halt], hopeless=True)
        workers = self._candidates.of(queue, shape)
        lacks = cache(lambda: self._lacks(job, shape, queue))
        # A fair search that fails is long, and what the job lacks mostly tells that it would.
        is_futile = in_turn and self._graph.fair_sharing and queue.can_preempt and _are_far(lacks())
        search, found = self._search(job, shape, queue, patient, in_turn and not is_futile)
        if self._arrivals.awaited and (
            put_off := self._arrivals.put_off(found, shape, queue, workers, in_turn=in_turn)
        ):
            return put_off
        if found.assignment.fits:
            return found
        if not workers.is_any_usable:
            reasons = why_never(self._graph, shape) or (_NOWHERE, *workers.reasons)
            return refused(reasons, hopeless=workers.is_complete)
        if search.lacked_tickets:
            self.awaiting_tickets[queue.name] = None
        if not found.victims and self._is_waiting_for(lacks(), queue, search):
            return replace(found, lacks=lacks())
        for name in workers.names if len(workers.names) <= FEW_WORKERS else [None]:
            self.awaiting_news[name][queue.name] = None
        return found

    def out_of_turn(
        self, job: Job, *, not_on: Collection[str] = (), patient: bool = False
    ) -> Nomination:
        """For a job that holds its global quota already."""
        if (shape := job.shape) is None:
            return refused([Remark("its priority class does not exist")])
        constraints, why = constraints_of(shape), "it has lately refused the job"
        if not_on or constraints.doubted:
            avoided = {name: why for name, only in constraints.doubted if not only}
            avoided |= dict.fromkeys(not_on, "the job is there already")
            unprovisioned = tuple((name, why) for name, only in constraints.doubted if only)
            constraints = replace(
                constraints, avoided=tuple(avoided.items()), unprovisioned=unprovisioned
            )
            shape = replace(shape, extra=constraints)
        return self.nominate(job, shape, in_turn=False, patient=patient)

    def sooner_for(
        self, job: Job, *, not_on: Collection[str] = (), or_provisioned: bool = False
    ) -> tuple[Placement, ...]:
        """Where it could start at once, or else where nodes could be provisioned for it."""
        placements = placements_of(self.out_of_turn(job, not_on=not_on))
        first = next(iter(placements), None)
        is_sooner = first and (
            first.starts_at_once or (or_provisioned and first.offer.is_provisioned)
        )
        return placements if is_sooner else ()

    def _search(
        self, job: Job, shape: Shape, queue: Queue, patient: bool, preempt: bool
    ) -> tuple[Search, Nomination]:
        """Kept quota that its victims could start again on is for the job itself to take."""

        def run(waived: Collection[Job]) -> tuple[Search, Nomination]:
            with Trial() as trial:
                inquiry = self._inquiry(job, shape, queue, trial, waived, patient=patient)
                search = Search(inquiry, self._books.claim_of(job))
                return search, search.run(preempt=preempt)

        _, found = first = run(())
        waived = self._reservations.kept.passed_by(found.victims)
        return again if waived and (again := run(waived))[1].succeeds else first

    def _inquiry(
        self,
        job: Job,
        shape: Shape,
        queue: Queue,
        trial: Trial,
        waived: Collection[Job],
        *,
        patient: bool,
    ) -> Inquiry:
        """During the trial, the books are as they stand for this job."""
        world, workers = self._world, self._candidates.of(queue, shape)
        among: list[Predictor] | Shortlist = []
        claim = self._books.claim_of(job)
        if claimed := claim.mirror if claim else None:
            discount(trial, claimed.graph, [claim_token(job)])
        if not (is_plain := self._is_plain(job, queue)):
            discount_own(world, job, workers.usable, trial)
            among = leave_room_to_tickets(job, racers_of(world, queue), workers.usable, trial)
        keeping = self._reservations.kept.keep_from(job, shape, queue, claim, trial, waived)
        if is_plain and workers.demand and len(workers.names) > FEW_WORKERS:
            among = Shortlist(workers, shape, workers.demand, claimed, keeping)
        elif is_plain:
            among = workers.usable
        return Inquiry(world, job, shape, queue, workers, among, patient=patient, keeping=keeping)

    def _is_plain(self, job: Job, queue: Queue) -> bool:
        """Unused quota tells the whole story, unless some of it is the job's own or a ticket's."""
        return not (job.is_placed or racers_of(self._world, queue))

    def _lacks(self, job: Job, shape: Shape, queue: Queue) -> tuple[Lack, ...]:
        if self._books.claim_of(job) or not self._is_plain(job, queue):
            return ()
        if is_due(self._world.policy, shape):
            return ()  # less than its own size may be enough, as others make way
        workers = self._candidates.of(queue, shape)
        narrow = self._reservations.kept.narrowing(job, shape, queue, workers.demand)
        return lacks_of(self._graph, shape, FleetSurroundings(self._world, queue, workers, narrow))

    def _is_waiting_for(self, lacks: Sequence[Lack], queue: Queue, search: Search) -> bool:
        """If there were victims enough for its quota, a lack that is met tells nothing."""
        if not (_are_far(lacks) if search.lacked_room else lacks):
            return False
        return not queue.is_strict or may_rest(self._graph, queue, lacks)


def _are_far(lacks: Sequence[Lack]) -> bool:
    """Those that need victims are dear to ask, and if one is met, so is `AnyChange` beside it."""
    return bool(lacks) and not any(lack.is_met for lack in lacks if not lack.needs_victims)


def placements_of(nomination: Nomination) -> tuple[Placement, ...]:
    return nomination.payload or ()


def _why_halted(world: World) -> Remark | None:
    if world.paused:
        return _RESTORED if world.restored else _PAUSED
    return _OUT_OF_SPACE if world.out_of_space else None
