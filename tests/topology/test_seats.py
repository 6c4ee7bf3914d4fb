"""A pod set's places, as its pods come and go."""

from collections import Counter
from random import Random

import pytest

from multikueue.agent.core.pods.seating import Numbering, Seats
from multikueue.model.kueue.topology_assignments import Site
from multikueue.model.kueue.topology_requests import Ranks

SITE = Site(("rack",), ((("c",), 2), (("a",), 1), (("b",), 2)))
PLACES = [domain for domain, count in SITE.pods for _ in range(count)]


def expected(pods):
    """Each pod is given as its rank and its domain."""
    waiting = sorted((rank or 0, key) for key, (rank, at) in pods.items() if at is None)
    in_rank = {r for r, at in pods.values() if r in range(len(PLACES)) and at in (None, PLACES[r])}
    if len(in_rank) == len(pods):
        return {key: PLACES[rank] for rank, key in waiting}
    vacancies = Counter(PLACES) - Counter(at for _, at in pods.values())
    return dict(zip((key for _, key in waiting), vacancies.elements(), strict=False))


@pytest.mark.parametrize("seed", range(10))
def test_the_offers_after_any_changes_are_as_if_worked_out_afresh(seed):
    dice, seats, pods = Random(seed), Seats(SITE, Numbering(Ranks("index"), 0)), {}
    for _ in range(300):
        own = dice.randrange(len(PLACES))
        key = "team", f"p{own}"
        if dice.random() < 0.3:
            pods.pop(key, None)
            seats.leave(key)
        else:
            rank = own if dice.random() < 0.85 else dice.choice([None, 0, 9])
            at = dice.choice([None, None, None, PLACES[own], PLACES[own], ("a",), ("elsewhere",)])
            pods[key] = rank, at
            metadata = {"namespace": "team", "name": key[1], "labels": {"index": str(rank)}}
            seats.enter({"metadata": metadata}, at)
        assert seats.offers() == expected(pods)
