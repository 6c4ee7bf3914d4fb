"""Whether memory, tasks, sockets and etcd's size level off under a steady load with faults.

One hub on a real etcd, and two real control planes with agents and simulated nodes. It exits 1 if
a figure still grows, a guarantee breaks or a process ends.
"""

import argparse
import asyncio
import logging
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import aiohttp
import grpc
import psutil
import uvloop
from aetcd import rpc
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.levels import level_of
from benchmarks.soak_faults import FAULTS
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.resources import JOB
from multikueue.sandbox.drills.fleet import BYSTANDER, VICTIM, WORKERS, running_drill_fleet
from multikueue.sandbox.drills.load import Load
from multikueue.sandbox.drills.stage import Stage
from multikueue.sandbox.guarantees.checker import checking
from multikueue.sandbox.watching import watching
from multikueue.store.etcd import connect

RETENTION = "{keepRemote: 15s, keepFinished: 30s}"
JOB_SECONDS, SAMPLE_SECONDS, CALM_SECONDS = 1.5, 5, 20
ALLOWED_GROWTH = {"memory, MiB": 1.5, "tasks": 3, "sockets": 3, "size, MiB": 0.5}


class Meter:
    def __init__(self, fleet, metrics_at):
        self.samples = defaultdict(list)
        """By process and figure."""
        self._ground, self._metrics_at = fleet, metrics_at
        [self._hub] = fleet.replicas.hubs

    async def run(self):
        at = self._ground.etcd.endpoint
        async with (
            aiohttp.ClientSession() as http,
            connect(at.urls, ca=at.ca, cert=at.cert, key=at.key) as etcd,
        ):
            while True:
                async with self._hub.client.stream("/metrics") as body:
                    self._note("the hub", self._hub.process, (await body.read()).decode())
                for name, worker in self._ground.workers.items():
                    async with http.get(f"http://{self._metrics_at[name]}/metrics") as reply:
                        self._note(worker.agent.name, worker.agent, await reply.text())
                with suppress(grpc.aio.AioRpcError):  # it is being restarted
                    status = await etcd.members.all[0].maintenance.Status(rpc.StatusRequest())
                    self.samples["the hub's etcd", "size, MiB"].append(status.dbSize / 2**20)
                await asyncio.sleep(SAMPLE_SECONDS)

    def _note(self, name, child, metrics):
        process = psutil.Process(child.pid)
        own = "\n".join(line for line in metrics.splitlines() if "multikueue_tasks" in line)
        [tasks] = text_string_to_metric_families(own)
        memory = process.memory_info()
        # Pages of files are left out: the kernel drops them at will, which could hide a leak.
        self.samples[name, "memory, MiB"].append((memory.rss - memory.shared) / 2**20)
        self.samples[name, "tasks"].append(tasks.samples[0].value)
        self.samples[name, "sockets"].append(process.num_fds())


async def soak(fleet, meter, seconds):
    """Returns what went wrong with the jobs."""
    hub = fleet.replicas.hubs[0].client

    def may_expire(_, job):
        if job and BATCH_JOB.result(job):  # one that goes before it has a result is lost
            checker.deleted(job)

    async with (
        checking(hub, fleet.worker_clients) as checker,
        watching((hub, JOB, may_expire)),
    ):
        load = Load(hub, fleet.worker_clients, checker, "soak")
        stage, faults = Stage(fleet, hub, load, lambda _: None), cycle(FAULTS)
        for cluster in (BYSTANDER, VICTIM):
            await load.start_endless(cluster)
        began, struck = time.monotonic(), 0
        async with asyncio.TaskGroup() as tasks, load.steady(JOB_SECONDS):
            measuring = tasks.create_task(meter.run())
            while (passed := time.monotonic() - began) < seconds:
                fault, struck = next(faults), struck + 1
                latest = " ".join(f"{each[-1]:6.1f}" for each in meter.samples.values())
                print(f"{passed:5.0f} s  {fault.__name__:<18} {latest}", flush=True)
                await fault(stage)
                await asyncio.sleep(CALM_SECONDS)
            measuring.cancel()
        await load.finish()
        verdict = await checker.verdict()
        await load.delete_all()
        left = await checker.leftovers()
    print(f"{verdict.jobs} jobs, {struck} faults, {verdict.reruns} jobs run twice")
    twice = ["a job ran twice"] if verdict.reruns else []
    return [*map(str, (*verdict.violations, *left)), *twice]


def judge(samples):
    """Returns what still grows."""
    growing = []
    print(f"{'':<30}{'earlier':>9}{'later':>9}{'allowed':>9}")
    for (name, figure), each in samples.items():
        level = level_of(each, ALLOWED_GROWTH[figure])
        print(f"{name:<16}{figure:<14}{level.earlier:9.1f}{level.later:9.1f}{level.allowed:+9.1f}")
        if not level.holds:
            growing.append(f"{name} still grows in {figure}")
    return growing


async def main(minutes, folder):
    (folder / "hub.yaml").write_text(RETENTION)
    metrics_at = {name: f"{LOOPBACK}:{reserve_port()}" for name in WORKERS}
    async with running_drill_fleet(
        folder,
        size=1,
        hub_flags=[f"--config={folder / 'hub.yaml'}"],
        agent_flags={name: [f"--metrics-listen={at}"] for name, at in metrics_at.items()},
    ) as fleet:
        meter = Meter(fleet, metrics_at)
        failures = await soak(fleet, meter, minutes * 60)
        failures += [str(await each.ended()) for each in fleet.processes if not each.running]
    return failures + judge(meter.samples)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="multikueue-soak-"))
    os.environ["TMPDIR"] = str(folder)  # a killed process leaves its temporary files behind
    logging.getLogger("multikueue.kube.informer").setLevel(logging.ERROR)  # faults break watches
    print(f"Every process's log is in {folder}, which stays if the soak fails", flush=True)
    if failures := uvloop.run(main(options.minutes, folder)):
        sys.exit("\n".join(failures))
    shutil.rmtree(folder)
