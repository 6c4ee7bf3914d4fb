"""The order in which the heads of different queues get their turn."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from multikueue.admission.graph import QuotaGraph
from multikueue.admission.lines import Group, Waiting
from multikueue.admission.nomination import Nomination
from multikueue.admission.queues import Queue
from multikueue.admission.tree import Node, Trial, Usage


class Head(NamedTuple):
    group: Group
    waiting: Waiting
    queue: Queue
    nomination: Nomination


def in_turn(graph: QuotaGraph, heads: list[Head]) -> Iterator[Head]:
    """The caller charges each head before it asks for the next."""
    owed = [head for head in heads if _has_made_room(graph, head)]
    others = [head for head in heads if not _has_made_room(graph, head)]
    # These go first, or a victim could take back the room that it left, and be evicted anew.
    yield from _by_borrowing(owed)
    yield from _by_tournament(others) if graph.fair_sharing else _by_borrowing(others)


def _has_made_room(graph: QuotaGraph, head: Head) -> bool:
    preemption = head.group.preemption
    if preemption is None or preemption.preemptor is not head.waiting:
        return False
    return any(key not in graph.holders for key in preemption.victims)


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
        heap: list[tuple[tuple[object, ...], Head, Node, Iterator[Head]]] = []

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


def prospect(graph: QuotaGraph, queue: Queue, waiting: Waiting, usage: Usage) -> tuple[object, ...]:
    """Orders the children of one cohort as `in_turn` would, if they were heads that fit."""
    if graph.fair_sharing:
        return _standing(queue, queue, waiting, usage)
    accounts = ((queue.account(pair), amount) for pair, amount in usage.items())
    borrows = queue.parent and any(each.used + x > each.subtree for each, x in accounts)
    return bool(borrows), _seniority(waiting)


def _standing(child: Node, queue: Queue, waiting: Waiting, usage: Usage) -> tuple[object, ...]:
    if child.parent is None:  # separate trees share no quota
        return _seniority(waiting)
    with Trial() as trial:
        trial.charge(queue, usage)
        borrows = any(amount and child.is_over_quota(pair) for pair, amount in usage.items())
        return borrows, child.share(), _seniority(waiting)


def _seniority(waiting: Waiting) -> tuple[int, float, int]:
    return waiting.minus_priority, waiting.queued_at, waiting.arrival
