"""Those that wait for spoils in one cohort, and what each could have of its branch of the root."""

import math
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from sortedcontainers import SortedKeyList

from multikueue.admission.fitting.victim_supplies import Spoils, reach_of
from multikueue.admission.preemption.branches import Terms, within_branch
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.tree import Node, Pair, Share


class Hoard(NamedTuple):
    holders: list[Holder]
    terms: list[Terms]
    """Those on which the other branches would give more."""
    least_share: Share
    """The branch's, once those holders are gone."""


class Party:
    """Takers that would have the same victims. It is good until their branch changes."""

    def __init__(self, members: list[Spoils], *, added: float) -> None:
        self.members = members
        self.added = added
        """They have no victims unless their branch could add that much, and still take."""

    @cached_property
    def hoard(self) -> Hoard:
        first = self.members[0]
        holders, terms = within_branch(first.graph, first.cohort, first.taker)
        return Hoard(holders, terms, min(each.second[-1] for each in terms))


class Takers:
    """Of one pair. They are kept in order of share, since there may be spoils for each."""

    def __init__(self, graph: QuotaGraph, cohort: Node, pair: Pair) -> None:
        self.graph = graph
        self.cohort = cohort
        self.pair = pair
        self._below_root = list(cohort.path())[:-1]
        self._by_share: SortedKeyList[Spoils, Share] = SortedKeyList(key=_least_share)
        self._edits = 0

    def __len__(self) -> int:
        return len(self._by_share)

    def add(self, spoils: Spoils) -> None:
        self._by_share.add(spoils)
        self._edits += 1

    def remove(self, spoils: Spoils) -> None:
        self._by_share.remove(spoils)
        self._edits += 1

    def below_a_sibling(self) -> list[Spoils]:
        highest = self.graph.borrowers_of(self.cohort).highest_taker
        return list(self._by_share.irange_key(max_key=highest)) if highest else []

    def parties(self, highest: Share | None) -> list[Party]:
        """Those that may have victims, if a branch with up to that share takes from others."""
        branch = self._below_root[-1]
        notes = self.graph.borrowers_of(branch).notes()
        edits, parties = notes.get(self, (None, []))
        if edits != self._edits:
            _, parties = notes[self] = self._edits, self._all_parties()
        reach = branch.room_up_to(highest, self.pair) if highest else -math.inf
        return [each for each in parties if each.added <= reach]

    def _all_parties(self) -> list[Party]:
        reaches = (reach_of(self.graph, node, self.pair) for node in self._below_root[:-1])
        reach, low = max(reaches, default=-math.inf), len(self.below_a_sibling())
        parties, alike = [], defaultdict[object, list[Spoils]](list)
        for place, each in enumerate(self._by_share):
            taker = each.taker
            if place < low or taker.added <= reach:
                parties.append(Party([each], added=-math.inf))
            else:  # it gets nothing of its own branch, so its queue's share makes no difference
                alike[taker.usages, taker.outranks, taker.eligible, each.ground].append(each)
        return parties + [Party(each, added=each[0].taker.added) for each in alike.values()]


def _least_share(spoils: Spoils) -> Share:
    return spoils.taker.shares[-1]
