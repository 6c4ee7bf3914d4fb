"""What a large backlog costs two real hubs on real etcd, against a small one.

The worker is a real kube-apiserver with the agent. It has no pods: this marks its Jobs complete.
"""

import argparse
import asyncio
import gc
import os
import shutil
import sys
import tempfile
import time
from asyncio.subprocess import DEVNULL
from contextlib import AsyncExitStack, suppress
from itertools import chain, count
from pathlib import Path

import aiohttp
import msgspec
import psutil
import uvloop

from benchmarks.stores import fill
from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.dispatch.reports.job_reports import JOB_REPORTS
from multikueue.host.etcd import embedded_etcd
from multikueue.hub.objects.creation import as_created
from multikueue.hub.objects.job_selector import generate_selector
from multikueue.kube.informer import Informer
from multikueue.model import labels, resources
from multikueue.model.conditions import condition
from multikueue.model.errors import Problem
from multikueue.model.objects import format_time
from multikueue.model.resources import JOB
from multikueue.sandbox import launchers
from multikueue.sandbox.control_plane import control_plane
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.replicas import Replicas, etcd_flags, hub_replicas
from tests.dispatch.instant_fleet import Quota, gpu_job, setup

TEAMS = [f"team-{number}" for number in range(10)]
GPUS, SUBMISSIONS, DISPATCHES, CLIENTS = 20, 3000, 300, 16
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
PATIENCE = 3600  # seconds, as a slow machine takes minutes to read a million jobs


def numbered_job(number, all_differ):
    marks = {"sweep": f"sweep-{number // 1000}"}
    memory = 1024 + number * all_differ
    job = gpu_job(f"job-{number:07}", memory=memory, priority="low", marks=marks)
    job["metadata"]["namespace"] = TEAMS[number % len(TEAMS)]
    return job


def as_stored(job):
    """As the API would leave it. Its checks would make the filling slow."""
    job = as_created(job) | {"status": {}}
    job["spec"]["completionMode"] = "NonIndexed"
    generate_selector(job)
    return job


class Run:
    def __init__(self, size, all_differ, hubs, worker):
        self.figures = {}
        self._size, self._all_differ, self._hubs, self._worker = size, all_differ, hubs, worker
        self._numbers = count(size)

    async def find_leader(self):
        self._hub = await self._hubs.leader()
        self._process = psutil.Process(self._hub.process.pid)
        await self._until_idle()

    def memory(self):
        return self._process.memory_info().rss

    async def submit(self):
        async def client():
            for _ in range(SUBMISSIONS // CLIENTS):
                await self._submit_one(self._hub)

        await self._cost("a submission", SUBMISSIONS, *(client() for _ in range(CLIENTS)))

    async def dispatch(self):
        """Each job that ends makes room for one."""
        started, seen = asyncio.Queue(), set()

        def note(key, job):
            if job and not job["spec"]["suspend"] and key not in seen:
                seen.add(key)
                started.put_nowait(key)

        async def finish(jobs):
            for _ in range(jobs):
                path = JOB.path(*await started.get(), "status")
                await self._worker.client.patch(path, {"status": completed()})

        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(Informer(self._worker.client, JOB, note).run_forever())
            await finish(GPUS)
            await self._cost("a dispatch", DISPATCHES, finish(DISPATCHES))
            watching.cancel()

    async def chores(self, etcd):
        client, jobs, last = self._hub.client, JOB.path(), numbered_job(self._size - 1, False)
        name = last["metadata"]["namespace"], last["metadata"]["name"]
        report = FLEET.path("", FLEET_NAME, "jobs")

        def edit(resource, name, patch):
            return client.patch(resource.path("", name), patch)

        def stop(policy):
            return edit(resources.CLUSTER_QUEUE, TEAMS[1], {"spec": {"stopPolicy": policy}})

        delay = {"metadata": {"annotations": {labels.CLUSTER_SETTINGS: "spillOverDelay: 1h"}}}
        page, few = {"limit": "500"}, {"labelSelector": "sweep=sweep-7"}
        async with client.stream(jobs, {"watch": "1"}) as unread:
            await self._until_idle()
            for title, chore in {
                "a page of 500 rows": lambda: client.request(
                    "GET", jobs, None, page, headers=TABLE
                ),
                "a list with no pages": lambda: drain(client, jobs),
                "a selector for 1,000": lambda: client.items(jobs, few),
                "explain": lambda: client.get(JOB_REPORTS.path(*name, "explain")),
                "/metrics": lambda: drain(client, "/metrics"),
                "backup": lambda: back_up(etcd, self._hub.data_dir),
                "the dashboard's first page": lambda: client.request("GET", report, seconds=600),
                "a new priority for all": lambda: edit(
                    resources.WORKLOAD_PRIORITY_CLASS, "low", {"value": 7}
                ),
                "holding a queue": lambda: stop("Hold"),
                "releasing it": lambda: stop("None"),
                "a new spill-over delay": lambda: edit(resources.MULTIKUEUE_CLUSTER, "one", delay),
                "deleting 100 by selector": lambda: client.request(
                    "DELETE", JOB.path(TEAMS[2]), None, few
                ),
                "deleting a tenth, by namespace": lambda: client.request(
                    "DELETE", resources.NAMESPACE.path("", TEAMS[3]), seconds=600
                ),
            }.items():
                await self._watch_loop(title, chore())
            print(f"  a watcher that read nothing meanwhile: {await fate_of(unread)}")
        assert await self._hubs.leader() is self._hub, "the leader lost its lease"

    async def take_over(self):
        [standby] = await self._hubs.standbys()
        assert "reads afresh" not in standby.process.log.read_text(), "the standby fell behind"
        began = time.monotonic()
        await self._hub.process.kill()
        await Replicas([standby]).leader()
        await self._submit_one(standby)
        print(f"  from kill -9 to a job accepted by the standby: {time.monotonic() - began:.2f} s")
        await self.find_leader()

    async def lead_again(self):
        self._hub.process.freeze()
        await asyncio.sleep(6)
        self._hub.process.thaw()
        began, before = time.monotonic(), self.memory()
        await asyncio.sleep(1)
        await self._hub.process.until_ready()
        took, grown = time.monotonic() - began, self.memory() / before - 1
        print(f"  a lone hub that lost its lease leads again: {took:.0f} s, memory {grown:+.0%}")

    async def _submit_one(self, hub):
        job = numbered_job(next(self._numbers), self._all_differ)
        job["metadata"]["namespace"] = TEAMS[0]
        await hub.client.create(JOB.path(TEAMS[0]), job)

    async def _cost(self, title, times, *work):
        before = self._cpu()
        await asyncio.gather(*work)
        self.figures[title] = (self._cpu() - before) / times
        print(f"  {title}: {self.figures[title] * 1000:.2f} ms of the leader's CPU", flush=True)
        await self._until_idle()

    async def _watch_loop(self, title, chore):
        async def probe():
            while True:
                began = time.monotonic()
                await drain(self._hub.client, "/healthz")
                pauses.append(time.monotonic() - began)
                await asyncio.sleep(0.05)

        pauses, before, memory = [], self._cpu(), self.memory()
        async with asyncio.TaskGroup() as tasks:
            probing = tasks.create_task(probe())
            await chore
            await self._until_idle()
            probing.cancel()
        cpu, grown = self._cpu() - before, (self.memory() - memory) / self._size
        figures = f"{cpu:6.2f} s of CPU, longest pause {max(pauses):.2f} s, {grown:+5.0f} B a job"
        print(f"  {title:<32}{figures}", flush=True)

    async def _until_idle(self):
        while True:
            before = self._cpu()
            await asyncio.sleep(0.3)
            if self._cpu() - before < 0.025:
                return

    def _cpu(self):
        return sum(self._process.cpu_times()[:2])


def completed():
    now = time.time()
    done = [condition(kind, True, "Done", "", now) for kind in ("SuccessCriteriaMet", "Complete")]
    times = dict.fromkeys(("startTime", "completionTime"), format_time(now))
    return {"succeeded": 1, "conditions": done} | times


async def drain(client, path):
    async with client.stream(path) as body:
        while await body.readany():
            pass


async def back_up(etcd, folder):
    command = "-m", "multikueue", "backup", folder / "backup", *etcd_flags(etcd)
    process = await asyncio.create_subprocess_exec(sys.executable, *command, stdout=DEVNULL)
    assert await process.wait() == 0


async def fate_of(watch):
    with suppress(TimeoutError):
        try:
            while chunk := await asyncio.wait_for(watch.readany(), 2):
                if b'"code":410' in chunk:
                    return "told to list again"
        except (aiohttp.ClientError, Problem):
            pass
        return "dropped"
    return "still served, as it had not fallen far behind"


async def measure(size, options, folder):
    print(f"{size:,} waiting jobs; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    filled = (options.keep or folder) / f"{size}{'-unlike' * options.all_differ}"
    if not filled.exists():
        jobs = (as_stored(numbered_job(number, options.all_differ)) for number in range(size))
        await fill(folder / "filling", chain(setup(TEAMS, Quota(0, GPUS)), jobs))
        shutil.move(folder / "filling", filled)
    if options.fill_only:
        return {}
    shutil.copytree(filled / "etcd/data", folder / "store/etcd/data")
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        etcd = await enter(embedded_etcd(folder / "store"))
        worker = await enter(control_plane(folder / "worker"))
        await enter(launchers.agent(worker))
        await create_missing(worker.client, setup(TEAMS, Quota(GPUS), one_queue=True))
        began, workers = time.monotonic(), {"one": worker.kubeconfig}
        hubs = await enter(hub_replicas(folder, etcd, workers, count=2, start_seconds=PATIENCE))
        print(f"  both hubs are ready: {time.monotonic() - began:.0f} s", flush=True)
        run = Run(size, options.all_differ, hubs, worker)
        await run.find_leader()
        run.figures["memory"] = run.memory()
        await run.submit()
        await run.dispatch()
        if size == options.jobs:
            await run.chores(etcd)
            await run.take_over()
            await run.lead_again()
        return run.figures


async def main(options):
    found = []
    for size in (options.against, options.jobs):
        with tempfile.TemporaryDirectory() as folder:
            found.append(await measure(size, options, Path(folder)))
    if options.fill_only:
        return
    small, large = found
    for title in ("a submission", "a dispatch"):
        print(f"{title} costs {large[title] / small[title]:.2f} times as much")
    manifest = len(msgspec.json.encode(as_stored(numbered_job(options.jobs, options.all_differ))))
    each = (large["memory"] - small["memory"]) / (options.jobs - options.against)
    print(f"a waiting job takes {each - manifest:.0f} bytes beyond its manifest of {manifest}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--against", type=int, default=10_000)
    parser.add_argument("--all-differ", action="store_true", help="no two ask for the same memory")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the filled stores")
    parser.add_argument("--fill-only", action="store_true")
    gc.disable()  # its pauses here would be taken for the hub's
    uvloop.run(main(parser.parse_args()))
