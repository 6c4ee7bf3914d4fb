"""What a roll call remembers of each cohort's list, against working it out every time."""

import random

import pytest

from multikueue.admission.queueing import roll_call
from multikueue.admission.queueing.rivals import Rivals
from tests.dispatch.instant_fleet import Quota
from tests.dispatch.placement.test_scale import churn, fleet_of


@pytest.mark.parametrize("fair", [False, True], ids=["classic", "fair"])
@pytest.mark.parametrize("seed", range(3))
def test_remembered_fronts_start_the_same_jobs(monkeypatch, fair, seed):
    def play():
        fleet = fleet_of(2, 12, Quota(0, 4, cohorts=4, is_nested=True), gpus=8, fairSharing=fair)
        for team in fleet.teams * 3:
            fleet.submit(team, 1 + len(team) % 3)
        return churn(fleet, random.Random(seed), 80, sizes=(1, 2, 3))

    by_memory = play()
    monkeypatch.setattr(Rivals, "first", Rivals._find_first)
    monkeypatch.setattr(roll_call, "_usage_above", lambda _: object())
    assert by_memory == play()
