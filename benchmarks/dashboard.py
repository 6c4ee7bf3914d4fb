"""What the dashboard's calls cost a real hub, by the size of its backlog: `make bench-dashboard`.

Meanwhile a client submits jobs one at a time, to show what those calls do to other work.
"""

import asyncio
import itertools
import os
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

import psutil
import uvloop

from benchmarks.stores import fill
from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.kube.files.manifests import read_documents
from multikueue.model.resources import JOB
from multikueue.sandbox import launchers
from multikueue.sandbox.fleet import sandbox_spec
from multikueue.sandbox.manifests import CONFIGS, create_missing

SIZES = (1_000, 100_000)
REPEATS = 20
TEMPLATES = read_documents(*sorted((CONFIGS / "demo").glob("*.yaml")))

numbers = itertools.count()


def next_job():
    number = next(numbers)
    template = TEMPLATES[number % len(TEMPLATES)]
    name = f"{template['metadata']['name']}-{number}"
    return template | {"metadata": template["metadata"] | {"name": name}}


async def timed(call):
    began = time.perf_counter()
    await call
    return 1000 * (time.perf_counter() - began)


@asynccontextmanager
async def submitting(client):
    """Gives the list of how long each submission took."""
    times, done = [], asyncio.Event()

    async def submit():
        while not done.is_set():
            job = next_job()
            times.append(await timed(client.create(JOB.path(job["metadata"]["namespace"]), job)))
            await asyncio.sleep(0.02)

    task = asyncio.create_task(submit())
    yield times
    done.set()
    await task


async def measure(hub):
    def read(report="jobs", **query):
        return hub.client.get(FLEET.path("", FLEET_NAME, report), query)

    async def row(name, calls):
        async with submitting(hub.client) as submissions:
            times = [await timed(call) for call in calls]
        print(
            f"{name:<28}{median(times):>10.1f}{median(submissions):>14.1f}{max(submissions):>14.1f}"
        )

    memory, again = psutil.Process(hub.process.pid).memory_info, range(REPEATS)
    print(f"{'milliseconds':<28}{'median':>10}{'submit median':>14}{'submit worst':>14}")
    await row("no dashboard", [asyncio.sleep(2)])
    before = memory().rss
    await row("first page of a term", [read()])
    grown = memory().rss - before
    await row("refresh", (read() for _ in again))
    await row("new search", (read(search=f"-{each}7") for each in again))
    await row("new search that all match", (read(search="default"[:each]) for each in range(1, 8)))
    await row("refresh of that search", (read(search="default") for _ in again))
    await row("top and tree", (asyncio.gather(read("top"), read("tree")) for _ in again))
    print(
        f"The hub grew by {grown >> 20} MiB for the first page. Counts: {(await read())['counts']}"
    )


async def main():
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            await fill(Path(folder), (next_job() for _ in range(size)))
            async with launchers.hub(Path(folder)) as hub:
                await create_missing(hub.client, sandbox_spec().hub_objects)
                print(f"\n{size:,} jobs; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
                await measure(hub)


if __name__ == "__main__":
    uvloop.run(main())
