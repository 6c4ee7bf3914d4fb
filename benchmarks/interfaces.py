"""Each feature's time through kubectl, the CLI, the Python client and the dashboard's requests.

The hub, its etcd and one worker's control plane and agent are real. That worker's nodes are
simulated, and run one job. The other workers are simulated, and full: see `simulated_workers.py`.
The other jobs wait, or have failed: they are written straight to etcd. kubectl and the CLI are new
processes. The Python client is already imported and connected, and the dashboard's figure is that
of its requests, with no browser.
"""

import argparse
import asyncio
import gc
import os
import shlex
import sys
import tempfile
import time
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import chdir
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from statistics import median

import kubernetes
import psutil
import uvloop
import yaml

from benchmarks import features
from benchmarks.backlog import as_stored, drain
from benchmarks.features import REAL, RUNNING, SWEEPER, TEAM, WAITING, gpu_job
from benchmarks.simulated_workers import simulated_workers
from benchmarks.stores import fill
from multikueue.host.binaries import binary
from multikueue.model.conditions import condition
from multikueue.model.objects import dig, key_of
from multikueue.model.resources import JOB, MULTIKUEUE_CLUSTER, POD
from multikueue.sandbox import launchers
from multikueue.sandbox.fleet import running_worker, sandbox_spec
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.watching import until_all
from tests.dispatch.instant_fleet import Quota, setup
from tests.support.waiting import until

INTERFACES = ("kubectl", "cli", "python", "dashboard")
FLEETS = ["3x5x10", "100x500x100"]
LONG_SECONDS = 1  # what takes longer is timed once


def contents(names, jobs, failed):
    """One cohort shares one GPU, which the first job takes."""
    yield from setup(names, Quota(0, 1))
    yield stored(gpu_job(RUNNING, priority="high"), TEAM)
    for number in range(jobs):
        yield stored(gpu_job(f"job-{number:07}", priority="low"), names[number % len(names)])
    yield stored(gpu_job(WAITING, priority="low", marks={"sweep": WAITING}), TEAM)
    ending = condition("Failed", True, "BackoffLimitExceeded", "Too many pods failed", time.time())
    for job in features.sweep_jobs(failed, "failed"):
        yield stored(job, SWEEPER) | {"status": {"failed": 1, "conditions": [ending]}}


def stored(job, namespace):
    return as_stored(job | {"metadata": job["metadata"] | {"namespace": namespace}})


class Stopwatch:
    def __init__(self, hub, api, kubectl):
        self._hub, self._api = hub, api
        self._process = psutil.Process(hub.process.pid)
        self._programs = {
            "kubectl": (kubectl,),
            "cli": (sys.executable, "-m", "multikueue"),
        }

    async def figure(self, feature, interface, repeats):
        """The median of the time, of the client's CPU and of the hub's, in milliseconds."""
        if not (how := getattr(feature, interface)):
            return "-"
        runs = [await self._time(interface, how)]
        if runs[0][0] >= LONG_SECONDS:
            gc.collect()  # or the next figure would pay for the Python client's garbage
        elif repeats > 1:  # the first filled the caches
            runs = [await self._time(interface, how) for _ in range(repeats)]
        return "{:,.0f} ({:,.0f} + {:,.0f})".format(
            *(1000 * median(each) for each in zip(*runs, strict=True))
        )

    async def _time(self, interface, how):
        before = self._clocks()
        if interface == "python":
            await asyncio.to_thread(how, self._api)
        elif interface == "dashboard":
            await asyncio.gather(*(drain(self._hub.client, path) for path in how))
        else:
            settings = dict(word.split("=", 1) for word in takewhile(_is_setting, shlex.split(how)))
            argv = *self._programs[interface], *shlex.split(how)[len(settings) :]
            env = (
                os.environ
                | {"KUBECONFIG": str(self._hub.kubeconfig)}
                | {"KUBECACHEDIR": "cache"}
                | settings
            )
            process = await asyncio.create_subprocess_exec(
                *argv, env=env, stdout=DEVNULL, stderr=PIPE
            )
            _, errors = await process.communicate()
            assert process.returncode == 0, (how, errors[-500:])
        return [now - then for now, then in zip(self._clocks(), before, strict=True)]

    def _clocks(self):
        own = sum(sum(getrusage(who)[:2]) for who in (RUSAGE_SELF, RUSAGE_CHILDREN))
        return time.perf_counter(), own, sum(self._process.cpu_times()[:2])


def _is_setting(word):
    """As in a shell, a command may begin with NAME=VALUE."""
    return word.partition("=")[0].isupper()


def show(title, *figures):
    print(f"{title:<22}" + "".join(f"{each:>26}" for each in figures), flush=True)


async def running_pod(hub):
    async def found():
        pods = await hub.client.items(POD.path(TEAM))
        return [key_of(pod)[1] for pod in pods if dig(pod, "status", "phase") == "Running"]

    return (await until(found))[0]


async def time_sweep(watch, hub, options):
    Path("sweep.yaml").write_text(
        yaml.dump_all(features.sweep_jobs(options.sweep), Dumper=yaml.CSafeDumper)
    )
    steps, columns = features.sweep(options.sweep), []
    for interface in options.only:
        columns.append([await watch.figure(step, interface, 1) for step in steps])
        assert not await hub.client.items(JOB.path(SWEEPER), {"labelSelector": features.SWEEP})
    print(f"A sweep of {options.sweep:,}")
    for step, *figures in zip(steps, *columns, strict=True):
        show(step.title, *figures)


async def measure(worker, size, options, *, with_sweep):
    workers, teams, jobs = map(int, size.split("x"))
    names = [f"team-{number}" for number in range(teams)]
    # The real worker's one GPU is for the first team alone.
    await create_missing(worker.client, setup(names[1:], Quota(0), one_queue=True))
    await fill(Path(size), contents(names, teams * jobs, options.sweep * with_sweep))
    async with (
        simulated_workers(Path(size), workers - 1, names) as simulated,
        launchers.hub(Path(size), {REAL: worker.plane.kubeconfig} | simulated) as hub,
    ):
        began = time.monotonic()
        await until_all(hub.client, MULTIKUEUE_CLUSTER, [REAL, *simulated], "Active")
        connecting = time.monotonic() - began
        with kubernetes.config.new_client_from_config(str(hub.kubeconfig)) as api:
            pod, watch = await running_pod(hub), Stopwatch(hub, api, await binary("kubectl"))
            load = f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
            print(f"\n{workers} workers; {teams:,} teams, each with {jobs:,} waiting jobs; {load}")
            print(f"The hub connected to them all in {connecting:.1f} s")
            show("ms (CPU: own + hub)", *options.only)
            for feature in features.everyday(pod):
                figures = [await watch.figure(feature, by, options.repeats) for by in options.only]
                show(feature.title, *figures)
            if with_sweep:
                await time_sweep(watch, hub, options)
        assert "lost its leader lease" not in hub.process.log.read_text()
    await worker.client.request("DELETE", JOB.path(TEAM), {"propagationPolicy": "Background"})
    await worker.client.request("DELETE", POD.path(TEAM), {"gracePeriodSeconds": 0})


async def main(options):
    [spec] = sandbox_spec(["onprem"]).clusters
    spec = replace(spec, objects=list(setup([TEAM], Quota(1))))
    Path("one.yaml").write_text(yaml.safe_dump(features.single_job()))
    async with running_worker(Path("worker").absolute(), spec) as worker:
        for size in options.fleets:
            is_last = size == options.fleets[-1]
            await measure(worker, size, options, with_sweep=is_last and options.sweep > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fleets", nargs="+", default=FLEETS, metavar="WORKERSxTEAMSxJOBS")
    parser.add_argument("--sweep", type=int, default=5000, help="its jobs, on the last fleet")
    parser.add_argument("--only", nargs="+", default=INTERFACES, choices=INTERFACES)
    parser.add_argument("--repeats", type=int, default=3)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        uvloop.run(main(parser.parse_args()))
