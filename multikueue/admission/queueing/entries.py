"""A shelf's place on one list of the waitlist."""

import math
from typing import NamedTuple

from multikueue.admission.fitting.supplies import Lack
from multikueue.admission.queueing.lanes import Shelf
from multikueue.admission.queueing.ordering import Standing, prospect
from multikueue.admission.quota.accounts import Account
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.tree import Node

NO_TURN = math.inf
"""The height of one that counts only while a cohort covers it."""


class Shelter(NamedTuple):
    """A cohort below the root. What it covers from its own quota has an earlier turn."""

    account: Account
    least: int
    """It covers nothing with less left. This is a power of two, so that many entries share it."""


class Place(NamedTuple):
    """It follows from its own queue's usage, so another's admission does not change it."""

    standing: Standing
    """While none of its shelters covers it."""
    shelters: tuple[Shelter, ...] = ()


class Entry(NamedTuple):
    standing: Standing
    serial: int
    shelf: Shelf
    lack: Lack
    shelters: tuple[Shelter, ...]
    rivalry: Node | None
    basis: object
    """Its place holds for as long as this does."""


def place_of(graph: QuotaGraph, shelf: Shelf, lack: Lack) -> Place:
    queue, first, usage = shelf.queue, shelf.firsts[0], lack.usage
    if graph.fair_sharing or queue.parent in (None, queue.root):
        return Place(prospect(graph, queue, first, usage))
    for pair in (lack.pair, *usage):
        account, amount = queue.account(pair), usage.get(pair, 0)
        if amount and account.used + amount > account.subtree:
            shelters = tuple(
                Shelter(above, 2 ** max(0, x).bit_length() // 2)
                for above, x in account.reaching(amount)
                if above.parent
            )
            return Place(
                (NO_TURN if lack.if_covered else queue.root.height, first.seniority), shelters
            )
    return Place((0, first.seniority))
