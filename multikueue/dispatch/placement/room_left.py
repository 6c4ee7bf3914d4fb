"""The room that is left for a job on a worker, beside other jobs' claims and their victims."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

from multikueue.admission.quota.tree import Node, Pair, Trial
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.books import Books, claim_token, discount, holders_on
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World


def has_room(world: World, books: Books, job: Job, placements: Sequence[Placement]) -> bool:
    """Whether what was predicted is still there, after others in the same cycle."""
    first = placements[0]
    if first.mirror.promptness.is_busy:
        return False
    books.drop_claim(job)
    if first.starts_at_once:
        offer = first.offer
        with Trial() as trial:
            charge_claims_once(world, first.mirror, job, trial)
            return offer.victims > 0 or offer.predictor.queue.has_room(offer.assignment.usage)
    requests = sum(each.offer.is_provisioned for each in placements)
    return requests <= max(0, world.tickets_left()) and (
        requests == len(placements) or world.may_queue_among_natives(job, first.queue)
    )


def has_room_without(world: World, job: Job, placement: Placement, victims: Iterable[Job]) -> bool:
    mirror, offer = placement.mirror, placement.offer
    gone = {*victims, *stopping_for_others(world, mirror, job)}
    with Trial() as trial:
        theirs = (holder.key for holder in holders_on(mirror, gone))
        discount(trial, mirror.graph, (claim_token(job), *theirs))
        return offer.predictor.queue.has_room(offer.assignment.usage)


def charge_claims_once(world: World, mirror: Mirror, job: Job, trial: Trial) -> None:
    """Another's claim takes no free room for the part of it that its victims still hold."""
    for preemptor, victims in mirror.making_room.items():
        if preemptor is not job and (claim := mirror.graph.holders.get(claim_token(preemptor))):
            theirs = holders_on(mirror, still_stopping(world, victims), leaving=False)
            held = sum((Counter(each.usage) for each in theirs), Counter[Pair]())
            trial.charge(mirror.graph.queues[claim.queue], held & Counter(claim.usage), -1)


def stopping_for_others(world: World, mirror: Mirror, job: Job) -> Iterator[Job]:
    """Their room is charged twice: to them, and to the claim of their preemptor."""
    for preemptor, victims in mirror.making_room.items():
        yield from still_stopping(world, victims if preemptor is not job else ())


def stopping_under(world: World, books: Books, root: Node, job: Job) -> set[Job]:
    """The same on any worker, of one tree."""
    mirrors = {claim.mirror for claim in map(books.claim_of, books.claimants) if claim}
    victims = (victim for each in mirrors for victim in stopping_for_others(world, each, job))
    queues, holders = world.graph.queues, world.graph.holders
    return {victim for victim in victims if queues[holders[victim].queue].root is root}


def still_stopping(world: World, victims: Iterable[Hashable]) -> Iterator[Job]:
    holders = map(world.graph.holders.get, victims)
    return (holder.key for holder in holders if holder and holder.evicted)
