"""The supplies that someone waits for, by the news that may bring them more."""

from collections.abc import Iterator

from sortedcontainers import SortedKeyList

from multikueue.admission.fitting.supplies import Source, Supply
from multikueue.admission.fitting.victim_supplies import Spoils
from multikueue.admission.quota.tree import Node, Share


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
            if spoils and (highest := spoils[0].graph.borrowers_of(cohort).highest_taker()):
                yield from spoils.irange_key(max_key=highest)


def _least_share(spoils: Spoils) -> Share:
    return spoils.taker.shares[-1]
