"""The order in which the heads of different queues get their turn."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.queueing.groups import Group, Preemption, Waiting
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Trial, Usage

Standing = tuple[object, ...]
Standings = list[tuple[Node, Standing]]
"""A head's, among the siblings of each node that it would be the nominee of, from the root down."""
_T = TypeVar("_T")


class Head(NamedTuple):
    group: Group
    waiting: Waiting
    queue: Queue
    nomination: Nomination
    may_rest: bool = False
    """It holds up a StrictFIFO line, and needs no turn until it has what it lacks."""
    keeps_back: bool = False
    """It cannot go, and later heads must not borrow the quota that it waits for."""

    @property
    def preemption(self) -> Preemption | None:
        """Its own, if one is under way."""
        found = self.group.preemption
        return found if found and found.preemptor is self.waiting else None


def in_turn(graph: QuotaGraph, heads: list[Head]) -> Iterator[Head]:
    """The caller charges each head before it asks for the next."""
    if len(heads) == 1:
        yield heads[0]
        return
    owed, claimants, others = list[Head](), list[Head](), list[Head]()
    reclaiming = {head.queue.root for head in heads if _takes_its_own(head)}
    for head in heads:
        if (preemption := head.preemption) is None:
            others.append(head)
        elif any(key not in graph.holders for key in preemption.victims):
            owed.append(head)
        else:
            # For a borrower to hold quota against a queue that would reclaim it gains nothing.
            yields = head.nomination.assignment.height and head.queue.root in reclaiming
            (claimants if preemption.has_claim and not yields else others).append(head)
    # These go first, or a victim could take back the room that it left, and be evicted anew.
    yield from _by_borrowing(owed)
    yield from _by_borrowing(claimants)
    yield from _by_tournament(others) if graph.fair_sharing else _by_borrowing(others)


def _takes_its_own(head: Head) -> bool:
    reclaims = head.queue.spec.preemption.reclaim_within_cohort != "Never"
    return reclaims and head.nomination.assignment.fits and not head.nomination.assignment.height


def _by_borrowing(heads: list[Head]) -> list[Head]:
    return sorted(heads, key=lambda head: (head.nomination.assignment.height, head.waiting))


def _by_tournament(heads: list[Head]) -> Iterator[Head]:
    """In each cohort, the child that would end with the lowest share goes first."""
    entrants: dict[Node | None, dict[Node, None]] = {}
    for head in heads:
        for node in head.queue.path():
            entrants.setdefault(node.parent, {})[node] = None
    by_queue: dict[Node, Head] = {head.queue: head for head in heads}

    def winners(node: Node | None) -> Iterator[Head]:
        if node in by_queue:
            yield by_queue[node]
            return
        # A win changes usage only on the winner's path, so the other children keep their ranks.
        heap: list[tuple[Standing, Head, Node, Iterator[Head]]] = []

        def enter(child: Node, nominees: Iterator[Head]) -> None:
            if (nominee := next(nominees, None)) is not None:
                usage = nominee.nomination.assignment.usage
                standing = _standing(child, nominee.queue, nominee.waiting, usage)
                heapq.heappush(heap, (standing, nominee, child, nominees))

        for child in entrants.get(node, ()):
            enter(child, winners(child))
        while heap:
            _, nominee, child, nominees = heapq.heappop(heap)
            yield nominee
            enter(child, nominees)

    return winners(None)


def rivalry(graph: QuotaGraph, queue: Queue) -> Node | None:
    """The same for queues whose order among themselves depends on no other's turn."""
    return queue.parent if graph.fair_sharing else None


def prospect(graph: QuotaGraph, queue: Queue, waiting: Waiting, usage: Usage) -> Standing:
    """Orders the queues of one rivalry as `in_turn` would, if these were heads that fit."""
    if graph.fair_sharing:
        return _standing(queue, queue, waiting, usage)
    return queue.borrowing_height(usage), waiting.seniority


def standings(queue: Queue, waiting: Waiting, usage: Usage) -> Standings:
    """In a tournament, against the queues of any rivalry. They may change with any admission."""
    return [(node, _standing(node, queue, waiting, usage)) for node in queue.path()][::-1]


def first_in_turn(entrants: Mapping[_T, Standings], depth: int = 0) -> _T:
    """As `in_turn` would have it, if these were heads that fit."""
    nominees, branches = list[_T](), defaultdict[Node, dict[_T, Standings]](dict)
    for entrant, its in entrants.items():
        if len(its) == depth + 1:
            nominees.append(entrant)
        else:
            branches[its[depth][0]][entrant] = its
    for branch in branches.values():
        nominees += branch if len(branch) == 1 else [first_in_turn(branch, depth + 1)]
    return min(nominees, key=lambda each: entrants[each][depth][1])


def _standing(child: Node, queue: Queue, waiting: Waiting, usage: Usage) -> Standing:
    if child.parent is None:  # separate trees share no quota
        return waiting.seniority
    if child is queue:  # a trial would cost more
        accounts = ((queue.account(pair), x) for pair, x in usage.items() if x)
        borrows = any(each.used + x > each.subtree for each, x in accounts)
        return borrows, queue.share_after(usage), waiting.seniority
    with Trial() as trial:
        trial.charge(queue, usage)
        borrows = any(amount and child.is_over_quota(pair) for pair, amount in usage.items())
        return borrows, child.share(), waiting.seniority
