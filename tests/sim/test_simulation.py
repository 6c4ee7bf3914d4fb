import os
import subprocess
import sys

import pytest

from multikueue.dispatch.remote import copies
from multikueue.model import labels
from multikueue.model.objects import labels_of, merge_patch
from multikueue.sandbox.guarantees.verdict import Breach
from multikueue.sim.checks.findings import Defect
from multikueue.sim.hub.store import Etcd
from multikueue.sim.simulation import simulate

SEEDS_AT_A_TIME = 50
UNSAFE = {Breach.TWO_RUNNERS, Breach.RUN_AFTER_RESULT, Breach.LOST, Defect.UNCOMMITTED_RUN}


@pytest.mark.parametrize("first", range(0, 200, SEEDS_AT_A_TIME))
def test_the_guarantees_hold_under_random_faults(first):
    outcomes = {seed: simulate(seed) for seed in range(first, first + SEEDS_AT_A_TIME)}

    assert {seed: each.findings for seed, each in outcomes.items() if each.findings} == {}
    assert sum(each.runs for each in outcomes.values()) > SEEDS_AT_A_TIME


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(3307, id="a race that stalls tries another flavor"),
        pytest.param(4820, id="a race that stalls tries another size"),
        pytest.param(3872, id="an evicted copy keeps no smaller job waiting"),
        pytest.param(3976, id="a deposed leader's held copy is no later attempt"),
        pytest.param(7369, id="a failed job's pods are read once the worker answers"),
        pytest.param(8285, id="a job that loses freed room to a lesser one has it preempted"),
    ],
)
def test_a_rare_case_holds(seed):
    assert simulate(seed).findings == []


def test_a_seed_replays_exactly_in_another_process():
    replayed = subprocess.run(
        [sys.executable, "-m", "multikueue.sim", "replay", "51"],
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        capture_output=True,
        text=True,
        check=True,
    )

    assert replayed.stdout.splitlines() == simulate(51).story


def without_the_leader_check(monkeypatch):
    monkeypatch.setattr(Etcd, "is_led_by", lambda *_: True)


def without_the_held_copy(monkeypatch):
    held_copy = copies.held_copy

    def queued_copy(kind, job, plan):
        start = copies.start_patch(None, labels_of(job)[labels.QUEUE_NAME], None)
        return merge_patch(held_copy(kind, job, plan), start)

    monkeypatch.setattr(copies, "held_copy", queued_copy)


def without_the_uid_precondition(monkeypatch):
    start_patch = copies.start_patch

    def unconditional(*arguments):
        return {"metadata": {"labels": start_patch(*arguments)["metadata"]["labels"]}}

    monkeypatch.setattr(copies, "start_patch", unconditional)


@pytest.mark.parametrize(
    "weaken", [without_the_leader_check, without_the_held_copy, without_the_uid_precondition]
)
def test_the_checker_fails_a_hub(weaken, monkeypatch):
    weaken(monkeypatch)

    found = (finding.kind for seed in range(400) for finding in simulate(seed).findings)

    assert any(kind in UNSAFE for kind in found)
