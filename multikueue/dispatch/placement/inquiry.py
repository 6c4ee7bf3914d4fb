"""What one search asks: which global flavors a job could have, and what workers would offer it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment, Shape
from multikueue.admission.fitting.needs import Veto
from multikueue.admission.fitting.nomination import Nomination, nominate
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Reason, Remark, Vetoed
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import usage_of
from multikueue.dispatch.placement.candidates import Candidates, OnCluster
from multikueue.dispatch.placement.flavor_options import options_of
from multikueue.dispatch.placement.keeping import Keeping
from multikueue.dispatch.placement.plans import Placement, placement_for
from multikueue.dispatch.placement.prediction import Offer, Predictor
from multikueue.dispatch.placement.ranking import Rank, rank
from multikueue.dispatch.placement.reservation import Reservation
from multikueue.dispatch.placement.shortlist import Ask, Shortlist
from multikueue.dispatch.placement.suitability import Terms
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World

_BUSY = Remark("it is still starting the jobs that it was sent")


class Inquiry:
    """It remembers the refusals, which are the job's reasons if it finds no place."""

    def __init__(
        self,
        world: World,
        job: Job,
        shape: Shape,
        queue: Queue,
        workers: Candidates,
        among: Sequence[Predictor] | Shortlist,
        *,
        patient: bool = False,
        keeping: Keeping | None = None,
    ):
        self.world = world
        self.job = job
        self.shape = shape
        self.queue = queue
        self.workers = workers
        self.shortlist = among if isinstance(among, Shortlist) else None
        self.is_patient = (
            patient
            and bool(world.policy.capacity)
            and (bool(job.tickets) or world.tickets_left() > 0)
        )
        self.failures: list[Assignment] = []
        self.verdicts: defaultdict[Predictor, list[Reason]] = defaultdict(list)
        self._among = among
        self._keeping = keeping
        self._flavor_places: dict[int, int] = {}

    def options(self, *, preempt: bool) -> Iterator[Assignment]:
        def choose(veto: Veto) -> Nomination:
            return nominate(
                self.world.graph,
                self.shape,
                queued_at=self.job.record.received_at,
                veto=veto,
                preempt=preempt,
                eligible=self.workers.is_reachable,
            )

        for place, option in enumerate(options_of(self.queue, choose, self.failures)):
            self._flavor_places[id(option)] = place
            yield option

    def predictors(self, concerned: Iterable[Mirror]) -> Sequence[Predictor]:
        """In a large fleet, only those of the workers that are `concerned`."""
        if isinstance(self._among, Shortlist):
            return list(filter(None, (self.workers.predictor(each.name) for each in concerned)))
        return self._among

    @property
    def mirrors(self) -> list[Mirror]:
        """All that it may ask."""
        if isinstance(self._among, Shortlist):
            return self.world.federation.mirrors
        return [predictor.mirror for predictor in self._among]

    def ready(self, predictor: Predictor) -> Predictor:
        """To be asked, with the room that is kept from the job taken."""
        if self._keeping:
            self._keeping.charge(predictor.mirror)
        return predictor

    def may_preempt_for(self, offer: Offer) -> bool:
        return offer.is_trusted and not (self._keeping and self._keeping.takes_first(offer))

    def free_offers(self, options: list[Assignment]) -> list[Offer]:
        """With a shortlist, only as many as it takes to find the best."""
        offers: list[Offer] = []
        if isinstance(among := self._among, Shortlist):
            ask = self._asker(offers, preempt=False)
            among.go_through(options, ask, self.world.now(), patient=self.is_patient)
            return offers
        for is_busy in (False, True):  # what a busy worker says matters only if the job must wait
            if all(offer.is_provisioned for offer in offers):
                asked = [each for each in among if each.mirror.promptness.is_busy is is_busy]
                offers += (offer for option in options for offer in self._offers(option, asked))
        return offers

    def displacing_offers(self, options: list[Assignment]) -> list[Offer]:
        """The same, for room that a worker would make by its own preemption."""
        if not isinstance(among := self._among, Shortlist):
            able = [predictor for predictor in among if predictor.queue.can_preempt]
            return [o for option in options for o in self._offers(option, able, preempt=True)]
        offers: list[Offer] = []
        among.go_through_displacers(options, self._asker(offers, preempt=True), self.world.now())
        return offers

    @property
    def is_any_busy(self) -> bool:
        """Whether a worker has room for it in a moment."""
        return any(_BUSY in why for why in self.verdicts.values())

    def reasons(self) -> tuple[Reason, ...]:
        asked = self.verdicts.items()
        verdicts = (OnCluster(predictor.mirror.name, tuple(why)) for predictor, why in asked if why)
        limits = [r for each in self.failures for r in each.reasons if not isinstance(r, Vetoed)]

        def matters(each: Reservation) -> object:
            keeps_its_quota = limits and each.queue.root is self.queue.root
            return keeps_its_quota or self.workers.predictor(each.mirror.name)

        kept = self._keeping.remarks(self.job, matters) if self._keeping else ()
        return *kept, *verdicts, *limits, *self.workers.reasons

    def best(self, offers: Iterable[Offer]) -> Offer | None:
        """Of those that start the job at once."""
        ready = [offer for offer in offers if not offer.is_provisioned]
        return ready[0] if len(ready) == 1 else min(ready, key=self.rank, default=None)

    def rank(self, offer: Offer) -> Rank:
        flavor_place = self._flavor_places[id(offer.terms.charged)]
        return rank(offer, flavor_place, self.workers.places[offer.mirror.name], self.world.now())

    def terms(self, option: Assignment) -> Terms:
        return Terms(option, self.workers.waited, self.is_patient)

    def placement(self, offer: Offer, *, starts_at_once: bool = True) -> Placement:
        hub_id, queue = self.world.hub_id, self.queue.name
        waived = () if self._keeping is None else self._keeping.waived
        return placement_for(hub_id, self.job, queue, offer, waived, starts_at_once=starts_at_once)

    def _asker(self, offers: list[Offer], *, preempt: bool) -> Ask:
        """It adds to `offers`, and asks nothing twice."""
        asked = set[tuple[int, Mirror]]()

        def ask(option: Assignment, mirror: Mirror) -> list[Rank]:
            if (id(option), mirror) in asked or (mirror.promptness.is_busy and self.is_any_busy):
                return []
            asked.add((id(option), mirror))
            found = list(self._offers(option, self.predictors([mirror]), preempt=preempt))
            offers.extend(found)
            return [self.rank(offer) for offer in found if not offer.is_provisioned]

        return ask

    def _offers(
        self, option: Assignment, predictors: Iterable[Predictor], *, preempt: bool = False
    ) -> Iterator[Offer]:
        for predictor in predictors:
            answer = self.ready(predictor).predict(self.terms(option), preempt=preempt)
            if not isinstance(answer, Offer):
                self.verdicts[predictor] += () if preempt else answer
            elif predictor.mirror.promptness.is_busy:
                self.verdicts[predictor].append(_BUSY)
            elif not preempt or self.may_preempt_for(answer):
                yield answer


def nomination_of(*placements: Placement) -> Nomination:
    option = placements[0].offer.terms.charged
    assert option
    return Nomination(replace(option, usage=usage_of(placements[0].charges)), payload=placements)
