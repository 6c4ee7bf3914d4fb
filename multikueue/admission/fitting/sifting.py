"""Which of those that wait for spoils are worth a count, after some news.

In a nested tree, most cohorts have takers with victims enough, but too few in any one place, and
nearly any change bears on them all. So what they could have of the other branches is found once,
for all whose branches would fall to the same share.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from multikueue.admission.fitting.takers import Party, Takers
from multikueue.admission.fitting.victim_supplies import Ground, Pieces, Spoils, held_by
from multikueue.admission.preemption.branches import beyond_branch
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.tree import Node, Pair, Share


def hopeful(concerned: Iterable[Takers]) -> Iterator[Spoils]:
    """It passes over only those that have no victims, or on their ground too few."""
    trees = defaultdict[tuple[QuotaGraph, Node, Pair], list[Takers]](list)
    for each in filter(None, concerned):
        if each.cohort.parent:
            trees[each.graph, each.cohort.root, each.pair].append(each)
        else:
            yield from each.below_a_sibling()
    for (graph, root, pair), its in trees.items():
        highest = graph.borrowers_of(root).highest_taker
        alike = defaultdict[tuple[Ground, Share], list[Party]](list)
        for party in (party for takers in its for party in takers.parties(highest)):
            if ground := party.members[0].ground:
                alike[ground, party.hoard.least_share].append(party)
            else:
                yield from party.members
        free = {ground: ground.pieces() for ground in dict.fromkeys(x for x, _ in alike)}
        for (ground, _), parties in alike.items():
            yield from _with_enough(graph, root, pair, ground, free[ground], parties)


def _with_enough(
    graph: QuotaGraph, root: Node, pair: Pair, ground: Ground, free: Pieces, parties: list[Party]
) -> Iterator[Spoils]:
    """If each had all that any of them could have of the other branches."""
    beyond = beyond_branch(graph, root, {terms for each in parties for terms in each.hoard.terms})
    quota = root.account(pair).available() + held_by(beyond, pair)
    pieces = {**free, **ground.pieces_without(beyond, free)}
    largest = max(pieces.values(), default=0)
    for party in parties:
        own, wanted = party.hoard.holders, party.members[0].wanted
        if quota < wanted and quota + held_by(own, pair) < wanted:
            continue
        if largest >= wanted or (
            own and max(ground.pieces_without(own, pieces).values(), default=0) >= wanted
        ):
            yield from party.members
