"""One job's search for a place: free room, then preemption, then a race."""

from collections.abc import Iterator

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment, Fit
from multikueue.admission.fitting.nomination import Nomination, refused
from multikueue.admission.quota.tree import Trial
from multikueue.admission.reasons import Remark
from multikueue.dispatch.placement import making_way
from multikueue.dispatch.placement.inquiry import Inquiry, nomination_of
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.placement.prediction import Offer
from multikueue.dispatch.placement.room_left import charge_claims_once
from multikueue.dispatch.placement.taking_room import (
    by_displacing,
    by_making_way,
    by_preempting,
    by_waiting,
)

_NO_TICKET = Remark("it must provision nodes, and the limit of pending requests is reached")


class Search:
    def __init__(self, inquiry: Inquiry, claim: Placement | None):
        self.lacked_tickets = False
        self.lacked_room = False
        self._inquiry = inquiry
        self._claim = claim
        self._world = inquiry.world

    def run(self, *, preempt: bool) -> Nomination:
        inquiry = self._inquiry
        options = list(inquiry.options(preempt=False))
        with Trial() as trial:
            if self._claim:  # or it would lose its room for as long as another's victims stop
                charge_claims_once(self._world, self._claim.mirror, inquiry.job, trial)
            offers = inquiry.free_offers(options)
        if best := inquiry.best(offers):
            earlier = [o for o in offers if o.is_provisioned and o.cost.place < best.cost.place]
            race = self._racing([], earlier) if inquiry.is_patient and earlier else None
            return race or nomination_of(inquiry.placement(best))
        if not inquiry.is_any_busy:  # or to wait for that worker is sooner than any other way
            found = self._taking_room(options) if preempt else None
            if found := found or self._racing(options, offers):
                return found
        reasons = inquiry.reasons()
        if options and inquiry.shortlist:
            reasons = inquiry.shortlist.about_the_rest(any_named=bool(inquiry.verdicts)), *reasons
        if not options and inquiry.failures[0].fit is Fit.NEEDS_PREEMPTION:
            return Nomination(replace(inquiry.failures[0], reasons=reasons))  # it keeps quota back
        return refused(reasons)

    def _taking_room(self, options: list[Assignment]) -> Nomination | None:
        found = by_waiting(self._inquiry, self._claim.mirror) if self._claim else None
        found = found or by_displacing(self._inquiry, options) or self._preempting()
        if found or not making_way.is_due(self._world.policy, self._inquiry.shape):
            return found
        return by_making_way(self._inquiry)

    def _preempting(self) -> Nomination | None:
        inquiry = self._inquiry
        for option in inquiry.options(preempt=True) if inquiry.queue.can_preempt else ():
            self.lacked_room |= not option.fits
            if found := by_preempting(inquiry, option):
                return found if found.victims else None
        return None

    def _racing(self, options: list[Assignment], offers: list[Offer]) -> Nomination | None:
        """Where nodes must be provisioned, or a worker's natives would take freed quota."""
        inquiry = self._inquiry
        behind_natives = sorted(self._behind_natives(options, offers), key=inquiry.rank)
        entrants = [*sorted(offers, key=inquiry.rank), *behind_natives]
        tickets, chosen = self._world.tickets_left() if entrants else 0, list[Offer]()
        for offer in entrants:
            if chosen and not _may_join(offer, chosen):
                continue
            is_new = offer.is_provisioned and offer.mirror.requests.isdisjoint(inquiry.job.tickets)
            if is_new and tickets <= 0:
                self.lacked_tickets = True
                inquiry.verdicts[offer.predictor].append(_NO_TICKET)
                continue
            tickets -= is_new
            chosen.append(offer)
        placements = [inquiry.placement(offer, starts_at_once=False) for offer in chosen]
        most = self._world.policy.races.clusters if placements and placements[0].by_ticket else 1
        return nomination_of(*placements[:most]) if placements else None

    def _behind_natives(self, options: list[Assignment], offers: list[Offer]) -> Iterator[Offer]:
        inquiry, offered = self._inquiry, {offer.predictor for offer in offers}
        mirrors = self._world.federation.mirrors
        shared = inquiry.predictors([m for m in mirrors if m.natives]) if options else ()
        for predictor in shared:
            if predictor in offered or not predictor.mirror.has_natives_waiting(predictor.queue):
                continue
            if not self._world.may_queue_among_natives(inquiry.job, inquiry.queue.name):
                self.lacked_tickets = True
                return
            answers = (
                inquiry.ready(predictor).predict_idle(inquiry.terms(option)) for option in options
            )
            yield from (answer for answer in answers if isinstance(answer, Offer))


def _may_join(offer: Offer, chosen: list[Offer]) -> bool:
    """At first, all of a race's tickets stand for one global charge."""
    return (
        offer.terms.charged is chosen[0].terms.charged
        and offer.size == chosen[0].size
        and offer.may_race_with(chosen)
    )
