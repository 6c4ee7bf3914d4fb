"""The supplies that someone waits for, by the news that may bring them more."""

from collections.abc import Iterator
from typing import TypeGuard

from multikueue.admission.fitting.sifting import hopeful
from multikueue.admission.fitting.supplies import Source, Supply
from multikueue.admission.fitting.takers import Takers
from multikueue.admission.fitting.victim_supplies import Spoils
from multikueue.admission.quota.tree import Node


class Sources:
    """There may be spoils for each share that a queue has, so those are kept by their cohort."""

    def __init__(self) -> None:
        self._plain: dict[Source, dict[Supply, None]] = {}
        self._takers: dict[Source, dict[Takers, None]] = {}
        self._alike: dict[tuple[Node, tuple[Source, ...]], Takers] = {}

    def __iter__(self) -> Iterator[Source]:
        return iter([*self._plain, *self._takers])

    def __contains__(self, source: Source) -> bool:
        return source in self._plain or source in self._takers

    def add(self, supply: Supply) -> None:
        if is_sifted(supply):
            self._takers_of(supply).add(supply)
            return
        for source in supply.sources:
            self._plain.setdefault(source, {})[supply] = None

    def remove(self, supply: Supply) -> None:
        if is_sifted(supply):
            self._takers_of(supply).remove(supply)
            return
        for source in supply.sources:
            del self._plain[source][supply]

    def helped_by(self, *sources: Source) -> list[Supply]:
        helped, concerned = dict[Supply, None](), dict[Takers, None]()
        for source in sources:
            helped |= self._plain.get(source, {})
            concerned |= self._takers.get(source, {})
        return [*helped, *hopeful(concerned)]

    def _takers_of(self, spoils: Spoils) -> Takers:
        if (key := (spoils.cohort, tuple(spoils.sources))) not in self._alike:
            self._alike[key] = Takers(spoils.graph, spoils.cohort, spoils.taker.pair)
            for source in spoils.sources:
                self._takers.setdefault(source, {})[self._alike[key]] = None
        return self._alike[key]


def is_sifted(supply: Supply) -> TypeGuard[Spoils]:
    """Whether news of it is passed on only if it may be enough."""
    return isinstance(supply, Spoils) and not supply.queue
