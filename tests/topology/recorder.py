"""Records what a Kueue controller does with seeded scenarios, for `test_recordings.py` to replay.

    python -m tests.topology.recorder FILE FIRST_SEED LAST_SEED

It needs the variables of `tests.hub.stock_kueue`. With two flavors Kueue never comes to rest on a
Workload that waits, so three things are done to get an answer that does not depend on timing:

- Its messages are ignored. They alternate between the flavors for as long as it tries.
- A preemptor is submitted afresh once its victims have gone. Left in the queue, it would get
  whichever flavor Kueue's round had reached at that moment.
- A group that is not admitted is submitted again in reverse order, and marked `stalled` if that
  helps. Kueue cannot get past the first flavor while the first pod set lacks the other's GPUs.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from multikueue.kube.informer import Informer
from multikueue.model import resources
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.labels import HOSTNAME
from multikueue.model.objects import key_of
from multikueue.model.resources import LOCAL_QUEUE, NODE, POD, RESOURCE_FLAVOR, WORKLOAD
from multikueue.sandbox.control_plane import control_plane
from tests.hub.stock_kueue import stock_kueue
from tests.support.waiting import until
from tests.topology.builders import POOL
from tests.topology.scenarios import Scenario, outcome

_STEPS = 14
_AT_ONCE = 50
_TICK_SECONDS = 1.05  # victims are ordered by times that are stored in whole seconds
_SETTLING_SECONDS = 3  # Kueue tries again a second after room is freed
_PATIENCE_SECONDS = 60


class Recording:
    def __init__(self, client, scenario, workloads):
        """`workloads` are those of its namespace, by name, and are kept up to date."""
        self._client = client
        self._scenario = scenario
        self._namespace = scenario.name
        self._workloads = workloads
        self._has_rivals = (
            sum(each["kind"] == RESOURCE_FLAVOR.kind for each in scenario.objects) > 1
        )

    async def play(self):
        await self.set_up()
        steps = [await self._step(f"w{number}") for number in range(_STEPS)]
        await self.clear_away()
        return {"name": self._namespace, "objects": self._scenario.objects, "steps": steps}

    async def set_up(self):
        client, name, account = self._client, self._namespace, resources.SERVICE_ACCOUNT
        await client.create(resources.NAMESPACE.path(), resources.NAMESPACE.manifest(name))
        await client.create(account.path(name), account.manifest("default", name))
        for obj in self._scenario.objects:
            resource = resources.BY_KIND[obj["kind"]]
            await client.create(resource.path(name), obj)
            if resource is NODE:  # the API server has tainted it as not ready
                taints = {"spec": {"taints": obj["spec"]["taints"]}}
                await client.patch(NODE.path(name=key_of(obj)[1]), taints)

        async def is_active():
            return is_true(await client.get(LOCAL_QUEUE.path(name, name)), "Active")

        await until(is_active, _PATIENCE_SECONDS)
        await asyncio.sleep(_SETTLING_SECONDS)  # nothing shows that it has read the nodes

    async def clear_away(self):
        client, name = self._client, self._namespace
        await client.request("DELETE", WORKLOAD.path(name), {})
        await client.request("DELETE", NODE.path(), {}, {"labelSelector": f"{POOL}={name}"})
        for obj in reversed(self._scenario.objects):
            if (resource := resources.BY_KIND[obj["kind"]]) not in (NODE, POD):
                await client.delete(resource.path(name, key_of(obj)[1]))

    async def submit(self, workload):
        name, victims = key_of(workload)[1], []
        await self.offer(workload)
        while evicted := self.evicted():
            victims += evicted
            if self._has_rivals:
                await self.drop(name, *evicted)
                await self.offer(workload)
            else:
                await self.drop(*evicted)
            await self.settle(name, 3 * _SETTLING_SECONDS)  # it is all but sure to be admitted now
        if (expect := outcome(self._workloads[name])) is None:
            await self.drop(name)
        return {"submit": workload, "expect": expect, "preempted": sorted(victims)}

    async def offer(self, workload):
        name = key_of(workload)[1]
        await self._client.create(WORKLOAD.path(self._namespace), workload)
        await self._until(lambda: find_condition(self._workloads.get(name, {}), "QuotaReserved"))
        await self.settle(name)

    async def settle(self, name, seconds=_SETTLING_SECONDS):
        """Until it is admitted, or nobody has been evicted for a while."""
        evicted, since = [], time.monotonic()
        while not is_true(self._workloads[name], "Admitted"):
            if evicted != (evicted := self.evicted()):
                since = time.monotonic()
            if time.monotonic() - since > seconds:
                return
            await asyncio.sleep(0.1)
        await asyncio.sleep(_TICK_SECONDS)

    async def fail(self, host, name):
        await self._client.delete(NODE.path(name=host))
        await self._until(lambda: name not in self._users().get(host, ()))
        if (expect := outcome(self._workloads[name])) is None:
            await self.drop(name)
        await asyncio.sleep(_TICK_SECONDS)
        return {"fail": host, "workload": name, "expect": expect}

    async def drop(self, *names):
        for name in names:
            await self._client.delete(WORKLOAD.path(self._namespace, name))
        await self._until(lambda: self._workloads.keys().isdisjoint(names))

    def evicted(self):
        return sorted(name for name, each in self._workloads.items() if is_true(each, "Evicted"))

    async def _step(self, name):
        scenario, live = self._scenario, sorted(self._workloads)
        roll = scenario.dice.random()
        if live and roll < 0.1:
            await self.drop(gone := scenario.dice.choice(live))
            return {"delete": gone}
        if roll < 0.22 and scenario.levels[-1] == HOSTNAME:
            users = self._users()
            # Of several on one node, any could be the first to get the spare.
            if sole := sorted(host for host, names in users.items() if len(names) == 1):
                return await self.fail(host := scenario.dice.choice(sole), *users[host])
        workload = scenario.workload(name)
        step, spec = await self.submit(workload), workload["spec"]
        is_group = "podSetGroupName" in spec["podSets"][0].get("topologyRequest", {})
        if self._has_rivals and is_group and not (step["expect"] or step["preempted"]):
            reverse = workload | {"spec": spec | {"podSets": spec["podSets"][::-1]}}
            again = await self.submit(reverse)
            return again | {"stalled": True} if again["expect"] or again["preempted"] else step
        return step

    def _users(self):
        users = defaultdict(set)
        for name, workload in self._workloads.items():
            for site in (outcome(workload) or {}).values():
                for domain, _ in site["pods"]:
                    users[domain[-1]].add(name)
        return users

    async def _until(self, holds):
        await until(holds, _PATIENCE_SECONDS)


async def record(path, seeds):
    workloads, turns = defaultdict(dict), asyncio.Semaphore(_AT_ONCE)

    def note(key, workload):
        workloads[key[0]].pop(key[1], None)
        workloads[key[0]] |= {key[1]: workload} if workload else {}

    async def play(client, scenario, lines):
        async with turns:
            try:
                played = await Recording(client, scenario, workloads[scenario.name]).play()
                print(json.dumps(played), file=lines, flush=True)
            except AssertionError as error:
                print(f"{scenario.name} was not recorded: {error}", flush=True)

    with tempfile.TemporaryDirectory() as folder, path.open("a") as lines:
        async with control_plane(Path(folder) / "plane") as plane, stock_kueue(plane):
            watch = asyncio.create_task(Informer(plane.client, WORKLOAD, note).run_forever())
            await asyncio.gather(*(play(plane.client, Scenario(seed), lines) for seed in seeds))
            watch.cancel()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    options = parser.parse_args()
    asyncio.run(record(options.file, range(options.first, options.last + 1)))
