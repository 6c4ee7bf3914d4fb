"""Replays admission decisions that were recorded from Kueue v0.19.2.

A recording has one scenario on each line: `{name, fairSharing, objects, steps}`. A step either
deletes a Workload, or submits one and gives what Kueue did once it had gone quiet. Victims are then
deleted together, and so is a Workload that was not admitted.
"""

import gzip
import json

from multikueue.admission.queueing.decisions import Preempting, Reserved
from multikueue.admission.workloads import shape_of
from tests.admission.builders import World


def read_recording(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return [json.loads(line) for line in lines]


def replay(scenario):
    """Yields the name of each submitted Workload, what happened to it, and what Kueue did."""
    world = World(*scenario["objects"], fair_sharing=scenario["fairSharing"])
    for step in scenario["steps"]:
        if "delete" in step:
            world.graph.release(step["delete"])
        else:
            expected = {"podSets": []} | {k: v for k, v in step["expect"].items() if v is not None}
            yield step["submit"]["metadata"]["name"], _submit(world, step["submit"]), expected


def _submit(world, workload):
    name = workload["metadata"]["name"]
    world.backlog.add(name, shape_of(workload), world.tick())
    outcome = {"admitted": False, "podSets": [], "preempted": {}}
    while decisions := world.settle():
        for decision in decisions:
            if isinstance(decision, Preempting):
                outcome["preempted"] |= {v.holder.key: v.reason for v in decision.evict}
            elif isinstance(decision, Reserved):
                outcome["admitted"] = True
                outcome["podSets"] = [
                    {"name": each.name, "count": each.count, "flavors": each.flavors}
                    for each in decision.nomination.assignment.pod_sets
                ]
        world.finish(*outcome["preempted"])
    world.backlog.remove(name)
    return outcome
