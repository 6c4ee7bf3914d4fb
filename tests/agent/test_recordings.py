"""The agent, on a real API server, against decisions recorded from Kueue v0.19.2.

It replays a sample of what the engine's tests do. `make replay RECORDINGS=FOLDER` replays a whole
folder.
"""

import asyncio
import re
from collections import defaultdict

import pytest

from multikueue.admission.quota.graph import CONFIGURATION
from multikueue.kube.informer import Informer
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.objects import key_of
from multikueue.model.resources import LOCAL_QUEUE, WORKLOAD
from tests.admission.test_recordings import FOLDER, SCENARIOS
from tests.support.waiting import until

RESOURCES = {resource.kind: resource for resource in CONFIGURATION}
SAMPLE = SCENARIOS if FOLDER else SCENARIOS[::14]
AT_ONCE = 8
AWAITING = re.compile(r"waiting for (\d+) preempted")


class Stage:
    """One scenario's namespace, as a watch shows it."""

    def __init__(self):
        self.workloads = {}
        self._changed = asyncio.Event()

    def note(self, name, workload):
        self.workloads[name] = workload
        self._changed.set()

    async def until(self, check):
        async with asyncio.timeout(120):
            while not (result := check()):
                self._changed.clear()
                await self._changed.wait()
        return result

    def victims(self):
        return {
            name: find_condition(workload, "Preempted")["reason"]
            for name, workload in self.workloads.items()
            if workload and is_true(workload, "Evicted")
        }

    def verdict(self, name):
        """The Workload once it is admitted or refused, or its victims have all been evicted."""
        workload = self.workloads.get(name)
        if not workload or not (reserved := find_condition(workload, "QuotaReserved")):
            return None
        awaited = AWAITING.match(reserved["message"])
        return workload if not awaited or len(self.victims()) >= int(awaited[1]) else None


async def set_up(client, objects):
    for obj in objects:
        await client.create(RESOURCES[obj["kind"]].path(key_of(obj)[0]), obj)

    async def is_ready():
        paths = (LOCAL_QUEUE.path(*key_of(o)) for o in objects if o["kind"] == LOCAL_QUEUE.kind)
        return all([is_true(await client.get(path), "Active") for path in paths])

    await until(is_ready)


async def submit(client, stage, workload):
    namespace, name = key_of(workload)
    await client.create(WORKLOAD.path(namespace), workload)
    preempted = {}
    while True:
        decided = await stage.until(lambda: stage.verdict(name))
        if not (victims := stage.victims()):
            break
        preempted.update(victims)
        await asyncio.gather(*(client.delete(WORKLOAD.path(namespace, v)) for v in victims))
        await stage.until(lambda: not any(map(stage.workloads.get, preempted)))
    if not (admitted := is_true(decided, "Admitted")):
        await client.delete(WORKLOAD.path(namespace, name))
    assigned = decided["status"].get("admission", {}).get("podSetAssignments", ())
    pod_sets = [{field: each[field] for field in ("name", "count", "flavors")} for each in assigned]
    return {"admitted": admitted, "podSets": pod_sets, "preempted": preempted}


async def replay(client, stages, scenario):
    """Returns the number of decisions, all of which matched."""
    await set_up(client, scenario["objects"])
    namespace = next(key_of(o)[1] for o in scenario["objects"] if o["kind"] == "Namespace")
    for step in scenario["steps"]:
        if "delete" in step:
            await client.delete(WORKLOAD.path(namespace, step["delete"]))
            continue
        expected = {"podSets": []} | {k: v for k, v in step["expect"].items() if v is not None}
        outcome = await submit(client, stages[namespace], step["submit"])
        assert outcome == expected, key_of(step["submit"])
    for workload in await client.items(WORKLOAD.path(namespace)):
        await client.delete(WORKLOAD.path(*key_of(workload)))
    return sum("submit" in step for step in scenario["steps"])


@pytest.mark.parametrize("fair", sorted({each["fairSharing"] for each in SAMPLE}))
async def test_each_workload_gets_the_flavors_and_victims_that_kueue_gave_it(spare, fair):
    scenarios = [each for each in SAMPLE if each["fairSharing"] == fair]
    stages, turns = defaultdict(Stage), asyncio.Semaphore(AT_ONCE)
    informer = Informer(spare.client, WORKLOAD, lambda key, w: stages[key[0]].note(key[1], w))

    async def in_turn(scenario):
        async with turns:
            return await replay(spare.client, stages, scenario)

    async with spare.agent(*["--fair-sharing"] * fair), asyncio.TaskGroup() as tasks:
        watch = tasks.create_task(informer.run())
        counts = await asyncio.gather(*map(in_turn, scenarios))
        watch.cancel()
    print(f"{sum(counts)} decisions in {len(counts)} scenarios match")
