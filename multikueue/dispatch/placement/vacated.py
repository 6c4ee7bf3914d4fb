"""What the workers would offer a job, were some others gone, and those on their way out."""

from collections import defaultdict
from collections.abc import Sequence

from multikueue.admission.assignment import Assignment
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.tree import Trial
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.books import discount, holders_on, ids_under
from multikueue.dispatch.placement.inquiry import Inquiry
from multikueue.dispatch.placement.prediction import Offer
from multikueue.dispatch.placement.room_left import stopping_for_others
from multikueue.dispatch.workers.mirror import Mirror


class Vacated:
    """One victim more or less changes only its own worker's answer, so only that one is asked."""

    def __init__(self, inquiry: Inquiry, option: Assignment) -> None:
        self._inquiry = inquiry
        self._option = option
        self._gone: set[Job] = set()
        self._gone_from = defaultdict[Mirror, frozenset[Job]](frozenset)
        self._answers: dict[tuple[Mirror, frozenset[Job]], Offer | None] = {}
        self._offers: dict[Mirror, Offer] = {}
        self._places = {mirror: place for place, mirror in enumerate(inquiry.mirrors)}
        self._stale = set(self._places)
        if inquiry.shortlist:
            leaving = {mirror for mirror in self._places if mirror.leaving or mirror.making_room}
            self._stale = inquiry.shortlist.with_room(option) | leaving

    def offers(self, gone: Sequence[Holder]) -> list[Offer]:
        jobs, federation = {holder.key for holder in gone}, self._inquiry.world.federation
        for job in jobs ^ self._gone:
            for mirror in filter(None, map(federation.mirror_of, ids_under(federation, job))):
                self._gone_from[mirror] ^= {job}
                self._stale.add(mirror)
        for mirror in sorted(self._stale & self._places.keys(), key=self._places.__getitem__):
            if (key := (mirror, self._gone_from[mirror])) not in self._answers:
                self._answers[key] = self._ask(*key)
            self._offers.pop(mirror, None)
            if offer := self._answers[key]:
                self._offers[mirror] = offer
        self._gone, self._stale = jobs, set()
        return sorted(self._offers.values(), key=lambda offer: self._places[offer.mirror])

    def _ask(self, mirror: Mirror, jobs: frozenset[Job]) -> Offer | None:
        inquiry = self._inquiry
        gone = jobs.union(stopping_for_others(inquiry.world, mirror, inquiry.job))
        theirs = list(holders_on(mirror, gone))
        if inquiry.shortlist and not inquiry.shortlist.might_hold(mirror, theirs):
            return None
        if not (predictor := inquiry.workers.predictor(mirror.name)):
            return None
        with Trial() as trial:
            discount(trial, mirror.graph, (holder.key for holder in theirs))
            answer = inquiry.ready(predictor).predict(inquiry.terms(self._option))
        return answer if isinstance(answer, Offer) else None
