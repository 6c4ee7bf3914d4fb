"""Replays what the Kueue v0.19.2 controller did with seeded scenarios, as `recorder.py` saw it.

Each line is `{name, objects, steps}`. A step deletes a Workload, deletes a node under one, or
submits one, and gives the decoded domains that Kueue then held. Victims were deleted once evicted,
and so was a Workload that was not admitted. `MULTIKUEUE_TOPOLOGY_RECORDING` names another file.
"""

import os
from pathlib import Path

import pytest

from multikueue.model.resources import NODE, WORKLOAD
from tests.admission.recordings import read_recording
from tests.topology.in_memory_agent import InMemoryAgent
from tests.topology.scenarios import outcome

_SAMPLE = Path(__file__).parent / "recorded" / "placements.jsonl.gz"
SCENARIOS = read_recording(Path(os.environ.get("MULTIKUEUE_TOPOLOGY_RECORDING") or _SAMPLE))


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_pods_get_the_domains_that_kueue_gave_them(scenario):
    agent = InMemoryAgent(*scenario["objects"], namespace=scenario["name"])
    for number, step in enumerate(scenario["steps"]):
        if "delete" in step:
            agent.delete(WORKLOAD, step["delete"])
            continue
        if "fail" in step:
            name = step["workload"]
            agent.delete(NODE, step["fail"])
        else:
            name, victims = step["submit"]["metadata"]["name"], []
            agent.put(step["submit"])
            while evicted := agent.evicted():
                victims += evicted
                agent.delete(WORKLOAD, *evicted)
            assert sorted(victims) == step["preempted"], number
        assert outcome(agent.get(WORKLOAD, name)) == step["expect"], number
        if step["expect"] is None:
            agent.delete(WORKLOAD, name)
