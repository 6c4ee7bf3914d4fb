"""A place for which others must go: by a worker's own preemption, or by the hub's."""

from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment, Fit
from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.preemption.search import Contender, Victim
from multikueue.admission.preemption.victims import find_victims
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.tree import Trial
from multikueue.dispatch.placement import making_way
from multikueue.dispatch.placement.inquiry import Inquiry, nomination_of
from multikueue.dispatch.placement.prediction import Offer
from multikueue.dispatch.placement.room_left import still_stopping
from multikueue.dispatch.placement.vacated import Vacated
from multikueue.dispatch.workers.mirror import Mirror


def by_waiting(inquiry: Inquiry, claimed: Mirror) -> Nomination | None:
    """For its own victims, which a new search might no longer be allowed to pick."""
    graph = inquiry.world.graph
    stopping = still_stopping(inquiry.world, claimed.making_room[inquiry.job])
    holders = filter(inquiry.workers.is_reachable, map(graph.holders.__getitem__, stopping))
    victims = tuple(Victim(each, graph.queues[each.queue], "AlreadyEvicted") for each in holders)
    rooms = (_Room(inquiry, option) for option in _options_without(inquiry, victims))
    return next(filter(None, (room.taken_from(victims) for room in rooms)), None)


def by_displacing(inquiry: Inquiry, options: list[Assignment]) -> Nomination | None:
    """By one worker's own preemption: the one where the least is lost."""
    best = inquiry.best(inquiry.displacing_offers(options))
    return nomination_of(inquiry.placement(best)) if best else None


def by_preempting(inquiry: Inquiry, option: Assignment) -> Nomination | None:
    """Victims that free both the global quota and room on one cluster.

    It has no victims if jobs that have ended are about to make room.
    """
    room = _Room(inquiry, option)
    victims = find_victims(
        inquiry.world.graph,
        inquiry.shape,
        option,
        queued_at=inquiry.job.record.received_at,
        eligible=inquiry.workers.is_reachable,
        also_fits=room.is_left_by,
    )
    return room.taken_from(victims) if victims or option.fits else None


def by_making_way(inquiry: Inquiry) -> Nomination | None:
    world, shape, queue = inquiry.world, inquiry.shape, inquiry.queue
    queued_at = inquiry.job.record.received_at
    pools = making_way.candidates(world, queue, shape, queued_at)
    contender = Contender(world.graph, queue, shape.priority, queued_at, None)
    for option in _options_without(inquiry, [*chain.from_iterable(pools)]):
        room = _Room(inquiry, option)
        victims = making_way.fewest_victims(contender, option.usage, pools, room.is_left_by)
        if victims and (found := room.taken_from(victims)):
            return found
    return None


def _options_without(inquiry: Inquiry, victims: Sequence[Victim]) -> list[Assignment]:
    with Trial() as trial:
        for victim in victims:
            trial.charge(victim.queue, victim.holder.usage, -1)
        return list(inquiry.options(preempt=False)) if victims else []


class _Room:
    def __init__(self, inquiry: Inquiry, option: Assignment) -> None:
        self._inquiry = inquiry
        self._has_quota = option.fits
        self._vacated = Vacated(inquiry, option)

    def is_left_by(self, gone: Sequence[Holder]) -> bool:
        return bool(self._offers(gone))

    def taken_from(self, victims: tuple[Victim, ...]) -> Nomination | None:
        if not (offers := self._offers([victim.holder for victim in victims])):
            return None
        found = nomination_of(self._inquiry.placement(min(offers, key=self._inquiry.rank)))
        needy = replace(found.assignment, fit=Fit.NEEDS_PREEMPTION)
        return replace(found, assignment=needy, victims=victims)

    def _offers(self, gone: Sequence[Holder]) -> list[Offer]:
        """Room that it would have to race for counts only if it is global quota that it lacks."""
        offers = filter(self._inquiry.may_preempt_for, self._vacated.offers(gone))
        return [o for o in offers if not (self._has_quota and _is_contested(o))]


def _is_contested(offer: Offer) -> bool:
    return offer.is_provisioned or offer.mirror.has_natives_waiting(offer.predictor.queue)
