"""The engine against decisions recorded from Kueue v0.19.2.

Set MULTIKUEUE_RECORDINGS to a folder of `*.jsonl` files to replay those in place of the ones here.
The contests kept here are those whose outcome depends neither on chance in Kueue, nor on one of the
differences that docs/reference/kueue.md lists.
"""

import os
from pathlib import Path

import pytest

from tests.admission.contests import outcome_of
from tests.admission.recordings import read_recording, replay

RECORDED = Path(__file__).parent / "recorded"
FOLDER = os.environ.get("MULTIKUEUE_RECORDINGS")
FILES = sorted(Path(FOLDER).glob("*.jsonl")) if FOLDER else [RECORDED / "decisions.jsonl.gz"]
SCENARIOS = [scenario for path in FILES for scenario in read_recording(path)]


def test_there_are_recordings_to_replay():
    assert SCENARIOS, f"no scenarios in {FOLDER}"


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_each_workload_gets_the_flavors_and_victims_that_kueue_gave_it(scenario):
    for name, outcome, expected in replay(scenario):
        assert outcome == expected, name


@pytest.mark.parametrize("fair", [False, True], ids=["by borrowing", "by tournament"])
def test_competing_queues_are_served_in_the_order_that_kueue_served_them(fair):
    contests = [
        c for c in read_recording(RECORDED / "contests.jsonl.gz") if c["fairSharing"] is fair
    ]
    assert contests
    for contest in contests:
        assert outcome_of(contest) == contest["expect"], contest["name"]
