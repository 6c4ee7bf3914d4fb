"""News is passed on to few of those that wait for spoils, and to all for whom they are enough."""

from collections import Counter
from dataclasses import dataclass
from random import Random

import pytest

from multikueue.admission.fitting.lacks import Surroundings, lacks_of
from multikueue.admission.fitting.supplies import OUTSIDE
from multikueue.admission.fitting.victim_supplies import Spoils
from multikueue.admission.queueing.sources import Sources, is_sifted
from tests.admission.builders import cohort, queue
from tests.admission.test_keepers import world_with_lacks
from tests.admission.test_short_cuts import crowded_world, stirred_up
from tests.support.counting import calls_of


@dataclass(frozen=True)
class Scattered:
    """Holders lie on that many pieces of ground by their keys, and the first has one unit free."""

    pair: tuple[str, str]
    count: int

    def largest_without(self, gone, wanted):
        return max((self.pieces() | self.pieces_without(gone, self.pieces())).values())

    def pieces(self):
        return {0: 1}

    def pieces_without(self, gone, pieces):
        freed = Counter()
        for holder in gone:
            freed[holder.key % self.count] += holder.usage.get(self.pair, 0)
        return {piece: amount + pieces.get(piece, 0) for piece, amount in freed.items()}


class OnPieces(Surroundings):
    def __init__(self, count):
        self._count = count

    def ground(self, need, pair):
        return Scattered(pair, self._count)


@pytest.mark.parametrize("cpus", [2, 100], ids=["short of both", "short of GPUs"])
def test_news_passes_over_only_the_spoils_that_are_too_few(cpus):
    seen = Counter()
    for seed in range(20):
        dice, sources, waiting = Random(seed), Sources(), []
        world = crowded_world(dice, fair=True, nested=True, cpus=cpus)
        for wanted in stirred_up(world, dice):
            lacks = lacks_of(world.graph, wanted, OnPieces(dice.choice([2, 7])))
            for supply in (x.supply for x in lacks if is_sifted(x.supply)):
                if supply not in waiting:
                    sources.add(supply)
                    waiting.append(supply)
            if len(waiting) > 12:
                sources.remove(waiting.pop(dice.randrange(12)))
            helped = sources.helped_by(OUTSIDE)
            for supply in waiting:
                is_enough = supply.has(max(0, supply.wanted))
                assert supply in helped or not is_enough, seed
                seen[supply in helped, is_enough] += any(supply.of_others())
    assert seen[True, True] > 100
    assert seen[False, False] > 100


def waiting_for_spoils():
    queues = queue("a", 0, "all", reclaim="Any"), queue("b", 0, "all")
    world = world_with_lacks(cohort("all", 4), *queues, fair_sharing=True)
    world.run("large", "b", 3)
    world.submit("waits", "a", 4)
    assert world.evicted() == {}
    waitlist = world.backlog.parking.waitlist
    [(shelf, entries)] = waitlist._entries.items()
    return (
        waitlist,
        shelf,
        next(x.lack for x in entries.values() if isinstance(x.lack.supply, Spoils)),
    )


def test_news_that_comes_together_is_followed_once(monkeypatch):
    waitlist, _, lack = waiting_for_spoils()
    followed = calls_of(monkeypatch, Sources, "helped_by")
    for source in [*lack.supply.sources] * 5:
        waitlist.stir(source)
    waitlist.take_stirred()
    assert len(followed) == 1


def test_one_that_is_entered_anew_keeps_the_news_that_is_yet_to_be_followed():
    waitlist, shelf, lack = waiting_for_spoils()
    waitlist.stir(lack.supply.sources[0])
    waitlist.add(shelf, [lack])
    waitlist.take_stirred()
    assert not any(each.tried for each in waitlist.lists_for(lack.supply))
