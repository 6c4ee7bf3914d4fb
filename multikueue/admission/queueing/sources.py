"""The supplies that someone waits for, by the news that may bring them more."""

from collections.abc import Iterable, Iterator

from sortedcontainers import SortedKeyList

from multikueue.admission.fitting.supplies import Source, Supply
from multikueue.admission.fitting.victim_supplies import Spoils, reach_of
from multikueue.admission.quota.tree import Node, Pair, Share


class Sources:
    """There may be spoils for each share that a queue has, so those are kept in its order."""

    def __init__(self) -> None:
        self._plain: dict[Source, dict[Supply, None]] = {}
        self._spoils: dict[Source, dict[Node, SortedKeyList[Spoils, Share]]] = {}

    def __iter__(self) -> Iterator[Source]:
        return iter([*self._plain, *self._spoils])

    def add(self, supply: Supply) -> None:
        for source in supply.sources:
            if isinstance(supply, Spoils) and not supply.queue:
                by_cohort = self._spoils.setdefault(source, {})
                if supply.cohort not in by_cohort:
                    by_cohort[supply.cohort] = SortedKeyList(key=_least_share)
                by_cohort[supply.cohort].add(supply)
            else:
                self._plain.setdefault(source, {})[supply] = None

    def remove(self, supply: Supply) -> None:
        for source in supply.sources:
            if isinstance(supply, Spoils) and not supply.queue:
                self._spoils[source][supply.cohort].remove(supply)
            else:
                del self._plain[source][supply]

    def helped_by(self, source: Source) -> Iterator[Supply]:
        yield from self._plain.get(source, ())
        for cohort, spoils in self._spoils.get(source, {}).items():
            if spoils and (highest := spoils[0].graph.borrowers_of(cohort).highest_taker):
                yield from spoils.irange_key(max_key=highest)
            if spoils and cohort.parent:
                yield from _reaching_out(cohort, spoils)


def _reaching_out(cohort: Node, spoils: Iterable[Spoils]) -> Iterator[Spoils]:
    """Those for which other branches may have victims, even if their own has none."""
    reaches: dict[Pair, float] = {}
    for each in spoils:
        if (pair := each.taker.pair) not in reaches:
            branches = (node for node in cohort.path() if node.parent)
            reaches[pair] = max(reach_of(each.graph, node, pair) for node in branches)
        if each.taker.added <= reaches[pair]:
            yield each


def _least_share(spoils: Spoils) -> Share:
    return spoils.taker.shares[-1]
