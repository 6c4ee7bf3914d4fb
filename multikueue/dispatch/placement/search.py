"""One job's search for a place: free room, then preemption, then a race."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment, Fit, Shape
from multikueue.admission.fitting.needs import Veto
from multikueue.admission.fitting.nomination import Nomination, nominate, refused
from multikueue.admission.preemption.search import Contender, Victim
from multikueue.admission.preemption.victims import find_victims
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Trial
from multikueue.admission.reasons import Reason, Remark, Vetoed
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import usage_of
from multikueue.dispatch.placement import making_way
from multikueue.dispatch.placement.books import discount, holders_on
from multikueue.dispatch.placement.candidates import Candidates, OnCluster
from multikueue.dispatch.placement.flavor_options import options_of
from multikueue.dispatch.placement.plans import Placement, placement_for
from multikueue.dispatch.placement.prediction import Offer, Predictor, Terms, size_of
from multikueue.dispatch.placement.ranking import Rank, rank
from multikueue.dispatch.placement.shortlist import Shortlist
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World

_BUSY = Remark("it is still starting the jobs that it was sent")
_NO_TICKET = Remark("it must provision nodes, and the limit of pending requests is reached")


class Search:
    def __init__(
        self,
        world: World,
        job: Job,
        shape: Shape,
        queue: Queue,
        workers: Candidates,
        among: Sequence[Predictor] | Shortlist,
    ):
        self.lacked_tickets = False
        self.lacked_room_for_victims = False
        self._world = world
        self._job = job
        self._shape = shape
        self._queue = queue
        self._workers = workers
        self._among = among
        self._failures: list[Assignment] = []
        self._verdicts: defaultdict[Predictor, list[Reason]] = defaultdict(list)
        self._flavor_places: dict[int, int] = {}
        self._answers: dict[object, tuple[Assignment, Offer | tuple[Reason, ...]]] = {}
        """One more victim changes only its worker's. Each keeps the option whose id is its key."""
        self._patient = False

    def run(self, *, preempt: bool, patient: bool, remarks: Sequence[Reason]) -> Nomination:
        world, among = self._world, self._among
        if patient and world.policy.capacity:
            self._patient = bool(self._job.tickets) or world.tickets_left() > 0
        options = list(self.options(preempt=False))
        if isinstance(among, Shortlist):
            offers = self._best_few(options, among)
        else:
            offers = [offer for option in options for offer in self._offers(option, among)]
        if best := self._best(offers):
            earlier = [o for o in offers if o.is_provisioned and o.cost.place < best.cost.place]
            race = self._racing([], earlier) if self._patient and earlier else None
            return race or self._nomination([self.placement(best)])
        # A busy worker has room for it in a moment, which is sooner than any other way.
        if not self._is_any_busy():
            found = self._taking_room(options) if preempt else None
            if found := found or self._racing(options, offers):
                return found
        asked = self._verdicts.items()
        verdicts = (OnCluster(predictor.mirror.name, tuple(why)) for predictor, why in asked if why)
        limits = (r for each in self._failures for r in each.reasons if not isinstance(r, Vetoed))
        reasons = (*remarks, *verdicts, *limits, *self._workers.reasons)
        if options and isinstance(among, Shortlist):
            reasons = (among.about_the_rest(any_named=bool(self._verdicts)), *reasons)
        if not options and self._failures[0].fit is Fit.NEEDS_PREEMPTION:
            return Nomination(replace(self._failures[0], reasons=reasons))  # it keeps quota back
        return refused(reasons)

    def options(self, *, preempt: bool) -> Iterator[Assignment]:
        def choose(veto: Veto) -> Nomination:
            return nominate(
                self._world.graph,
                self._shape,
                queued_at=self._job.record.received_at,
                veto=veto,
                preempt=preempt,
                eligible=self._is_reachable,
            )

        for place, option in enumerate(options_of(self._queue, choose, self._failures)):
            self._flavor_places[id(option)] = place
            yield option

    def offers_without(self, gone: Sequence[Holder], option: Assignment) -> list[Offer]:
        """Were these jobs gone, and those that have ended already."""
        offers, racers, by_cluster = [], list[Job](), defaultdict[str, list[Job]](list)
        for job in (holder.key for holder in gone):
            (racers if job.tickets or not job.run else by_cluster[job.run.cluster_id]).append(job)

        def concerned(shortlist: Shortlist) -> Iterable[Mirror]:
            roomy, mirrors = shortlist.with_room(option), self._world.federation.mirrors
            return (
                each
                for each in mirrors
                if racers or each.cluster_id in by_cluster or each.leaving or each in roomy
            )

        for predictor in self._predictors(concerned):
            jobs = (*racers, *by_cluster.get(predictor.mirror.cluster_id, ()))
            if (key := (id(option), predictor, jobs)) not in self._answers:
                with Trial() as trial:
                    theirs = holders_on(predictor.mirror, jobs)
                    discount(trial, predictor.mirror.graph, (holder.key for holder in theirs))
                    self._answers[key] = option, predictor.predict(self._terms(option))
            if isinstance(answer := self._answers[key][1], Offer):
                offers.append(answer)
        return offers

    def placement(self, offer: Offer, *, starts_at_once: bool = True) -> Placement:
        hub_id, queue = self._world.hub_id, self._queue.name
        return placement_for(hub_id, self._job, queue, offer, starts_at_once=starts_at_once)

    def _predictors(
        self, concerned: Callable[[Shortlist], Iterable[Mirror]]
    ) -> Sequence[Predictor]:
        if isinstance(self._among, Shortlist):
            return self._predictors_of(concerned(self._among))
        return self._among

    def _predictors_of(self, mirrors: Iterable[Mirror]) -> list[Predictor]:
        return [predictor for each in mirrors if (predictor := self._workers.predictor(each.name))]

    def _best_few(self, options: list[Assignment], shortlist: Shortlist) -> list[Offer]:
        offers, asked = list[Offer](), set[tuple[int, Mirror]]()

        def ask(option: Assignment, mirror: Mirror) -> list[Rank]:
            if (id(option), mirror) in asked or (mirror.promptness.is_busy and self._is_any_busy()):
                return []
            asked.add((id(option), mirror))
            offers.extend(found := list(self._offers(option, self._predictors_of([mirror]))))
            return [self._rank(offer) for offer in found if not offer.is_provisioned]

        shortlist.go_through(options, ask, self._world.now(), patient=self._patient)
        return offers

    def _is_any_busy(self) -> bool:
        return any(_BUSY in why for why in self._verdicts.values())

    def _offers(
        self, option: Assignment, predictors: Iterable[Predictor], *, preempt: bool = False
    ) -> Iterator[Offer]:
        for predictor in predictors:
            answer = predictor.predict(self._terms(option), preempt=preempt)
            if not isinstance(answer, Offer):
                self._verdicts[predictor] += () if preempt else answer
            elif predictor.mirror.promptness.is_busy:
                self._verdicts[predictor].append(_BUSY)
            else:
                yield answer

    def _taking_room(self, options: list[Assignment]) -> Nomination | None:
        return self._displacing(options) or self._preempting() or self._being_made_way_for()

    def _displacing(self, options: list[Assignment]) -> Nomination | None:
        """By one worker's own preemption: the one where the least is lost."""
        predictors = self._predictors(lambda shortlist: shortlist.displacers(options))
        if not any(predictor.queue.can_preempt for predictor in predictors):
            return None
        offers = (o for option in options for o in self._offers(option, predictors, preempt=True))
        best = self._best(list(filter(self._is_trusted, offers)))
        return self._nomination([self.placement(best)]) if best else None

    def _preempting(self) -> Nomination | None:
        """Victims that free both the global quota and room on one cluster."""
        for option in self.options(preempt=True) if self._queue.can_preempt else ():
            self.lacked_room_for_victims |= not option.fits
            room = partial(self._room_without, option)
            victims = find_victims(
                self._world.graph,
                self._shape,
                option,
                queued_at=self._job.record.received_at,
                eligible=self._is_reachable,
                also_fits=partial(_has, room),
            )
            offer = room([victim.holder for victim in victims])
            if offer and victims:
                return self._once_gone(victims, offer)
            if offer and option.fits:
                return None  # jobs that have ended are about to make room
        return None

    def _being_made_way_for(self) -> Nomination | None:
        world, shape, queue = self._world, self._shape, self._queue
        if not making_way.is_due(world.policy, shape):
            return None
        self.lacked_room_for_victims = True  # less than its own size may be enough
        pools = making_way.candidates(world, queue, shape)
        with Trial() as trial:
            for victim in chain.from_iterable(pools):
                trial.charge(victim.queue, victim.holder.usage, -1)
            options = list(self.options(preempt=False)) if pools else []
        contender = Contender(
            world.graph, queue, shape.priority, self._job.record.received_at, None
        )
        for option in options:
            room = partial(self._room_without, option)
            victims = making_way.fewest_victims(contender, option.usage, pools, partial(_has, room))
            if victims and (offer := room([victim.holder for victim in victims])):
                return self._once_gone(victims, offer)
        return None

    def _once_gone(self, victims: tuple[Victim, ...], offer: Offer) -> Nomination:
        found = self._nomination([self.placement(offer)])
        needy = replace(found.assignment, fit=Fit.NEEDS_PREEMPTION)
        return replace(found, assignment=needy, victims=victims)

    def _room_without(self, option: Assignment, gone: Sequence[Holder]) -> Offer | None:
        """Room that it would have to race for counts only if it is global quota that it lacks."""
        offers = filter(self._is_trusted, self.offers_without(gone, option))
        useful = (offer for offer in offers if not (option.fits and _is_contested(offer)))
        return min(useful, key=self._rank, default=None)

    def _racing(self, options: list[Assignment], offers: list[Offer]) -> Nomination | None:
        """Where nodes must be provisioned, or a worker's natives would take freed quota."""
        behind_natives = sorted(self._behind_natives(options, offers), key=self._rank)
        entrants = [*sorted(offers, key=self._rank), *behind_natives]
        tickets, chosen = self._world.tickets_left() if entrants else 0, list[Offer]()
        for offer in entrants:
            if chosen and not _may_join(offer, chosen):
                continue
            is_new = offer.is_provisioned and offer.mirror.requests.isdisjoint(self._job.tickets)
            if is_new and tickets <= 0:
                self.lacked_tickets = True
                self._verdicts[offer.predictor].append(_NO_TICKET)
                continue
            tickets -= is_new
            chosen.append(offer)
        placements = [self.placement(offer, starts_at_once=False) for offer in chosen]
        most = self._world.policy.races.clusters if placements and placements[0].by_ticket else 1
        return self._nomination(placements[:most]) if placements else None

    def _behind_natives(self, options: list[Assignment], offers: list[Offer]) -> Iterator[Offer]:
        offered = {offer.predictor for offer in offers}
        mirrors = self._world.federation.mirrors
        shared = self._predictors(lambda _: [m for m in mirrors if m.natives]) if options else ()
        for predictor in shared:
            if predictor in offered or not predictor.mirror.has_natives_waiting(predictor.queue):
                continue
            if not self._world.may_queue_among_natives(self._job, self._queue.name):
                self.lacked_tickets = True
                return
            answers = (predictor.predict_idle(self._terms(option)) for option in options)
            yield from (answer for answer in answers if isinstance(answer, Offer))

    def _best(self, offers: list[Offer]) -> Offer | None:
        ready = [offer for offer in offers if not offer.is_provisioned]
        return ready[0] if len(ready) == 1 else min(ready, key=self._rank, default=None)

    def _rank(self, offer: Offer) -> Rank:
        flavor_place = self._flavor_places[id(offer.terms.charged)]
        return rank(offer, flavor_place, self._workers.places[offer.mirror.name], self._world.now())

    def _terms(self, option: Assignment) -> Terms:
        return Terms(option, self._workers.waited, self._patient)

    def _nomination(self, placements: list[Placement]) -> Nomination:
        option = placements[0].offer.terms.charged
        assert option
        usage = usage_of(placements[0].charges)
        return Nomination(replace(option, usage=usage), payload=tuple(placements))

    def _is_trusted(self, offer: Offer) -> bool:
        only_provisioning = dict(constraints_of(self._shape).doubted).get(offer.mirror.name)
        return only_provisioning is None or (only_provisioning and not offer.is_provisioned)

    def _is_reachable(self, holder: Holder) -> bool:
        run = holder.key.run
        return run is None or self._world.federation.mirror_of(run.cluster_id) is not None


def _has(room: Callable[[Sequence[Holder]], Offer | None], gone: Sequence[Holder]) -> bool:
    return room(gone) is not None


def _is_contested(offer: Offer) -> bool:
    return offer.is_provisioned or offer.mirror.has_natives_waiting(offer.predictor.queue)


def _may_join(offer: Offer, chosen: list[Offer]) -> bool:
    """At first, all of a race's tickets stand for one global charge."""
    return (
        offer.terms.charged is chosen[0].terms.charged
        and size_of(offer) == size_of(chosen[0])
        and offer.may_race_with(chosen)
    )
