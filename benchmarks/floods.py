"""What the default limits let through, and what one team's flood costs another, on a real hub.

The hub's memory is capped. A flood comes from a process of its own, and ignores Retry-After. It
exits 1 if honest work is refused, or if the flooding team cannot delete a job.
"""

import asyncio
import json
import resource
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import aiohttp
import psutil
import uvloop

from multikueue.hub.api.serving import reconnects
from multikueue.model.resources import JOB, WORKLOAD
from multikueue.sandbox import launchers
from tests.api.builders import job
from tests.auth.callers import calling
from tests.support.names import new_namespace

SWEEP, CLIENTS, FLOOD_SECONDS, SPARE_MEMORY = 5000, 16, 4, 2**30
SECONDS_TO_CONNECT = 1 / reconnects.PER_SECOND
"""For each client. The flood is timed once all have connected."""


def floods(namespace):
    """For each: its clients, the method, URL and body that they repeat, and if they reconnect."""
    jobs, variables = JOB.path(namespace), [{"name": f"V{n}"} for n in range(40_000)]
    huge = json.dumps(job(namespace, container={"env": variables})).encode()
    return {
        "none": (0, "GET", jobs, None),
        "gets": (1500, "GET", f"{jobs}/job-1", None),
        "lists of Workloads": (200, "GET", WORKLOAD.path(namespace), None),
        "jobs with 40,000 variables": (50, "POST", f"{jobs}?dryRun=All", huge),
        "watches": (2200, "GET", f"{jobs}?watch=1&fieldSelector=metadata.name=none", None),
        "reconnecting for each get": (1000, "GET", f"{jobs}/job-1", None, True),
        "a wrong token": (500, "GET", jobs, None),
    }


async def flood(server, token, clients, method, url, body, reconnecting=False):
    codes, headers = Counter(), {"Authorization": f"Bearer {token}"}
    headers["Content-Type"] = "application/json"

    async def client(number):
        await asyncio.sleep(number * SECONDS_TO_CONNECT)
        while True:
            async with http.request(method, url, data=body and aiohttp.BytesPayload(body)) as reply:
                codes[reply.status] += 1
                await reply.read()

    connector = aiohttp.TCPConnector(limit=0, ssl=False, force_close=reconnecting)
    async with aiohttp.ClientSession(server, headers=headers, connector=connector) as http:
        tasks = [asyncio.create_task(client(number)) for number in range(clients)]
        await asyncio.sleep(clients * SECONDS_TO_CONNECT + FLOOD_SECONDS + 0.5)
        # uvloop would log each handshake that is now cut short.
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        for task in tasks:
            task.cancel()
    return dict(codes)


def run_flood(*arguments):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    return uvloop.run(flood(*arguments))


async def honest(title, process, clients, send):
    async def client(numbers):
        return [(await send(number)).code for number in numbers]

    began, before = time.monotonic(), sum(process.cpu_times()[:2])
    answers = await asyncio.gather(*(client(range(n, SWEEP, clients)) for n in range(clients)))
    codes, cpu = Counter(chain(*answers)), sum(process.cpu_times()[:2]) - before
    rate = SWEEP / (time.monotonic() - began)
    print(f"{title}: {rate:.0f} a second, {cpu / SWEEP * 1e3:.2f} ms of CPU each, {dict(codes)}")
    assert max(codes) < 300, "it was refused"


async def beside(other, namespace, process):
    """The other team's submissions, in milliseconds, and the hub's largest size.

    Every other one is on a new connection, as kubectl's are.
    """
    kept, new, memory, end = [], [], 0, time.monotonic() + FLOOD_SECONDS
    while time.monotonic() < end:
        # The first closes the connection that the last round left, and the second makes another.
        for took, headers in ((kept, {"Connection": "close"}), (new, None)):
            began, sent = time.monotonic(), job(namespace, f"job-{time.monotonic_ns()}")
            assert (await other("POST", JOB.path(namespace), sent, headers=headers)).code == 201
            took.append((time.monotonic() - began) * 1e3)
            memory = max(memory, process.memory_info().rss >> 20)
            await asyncio.sleep(0.02)
    times = f"p50 {median(kept):4.1f} ms, longest {max(kept):4.0f} ms"
    return f"{times}, p50 when it connects {median(new):4.1f} ms, {memory} MiB"


async def main(folder, pool):
    async with launchers.hub(folder) as hub, calling(hub) as callers:
        process, admin = psutil.Process(hub.process.pid), callers.admin()
        process.rlimit(psutil.RLIMIT_DATA, [process.memory_info().data + SPARE_MEMORY] * 2)
        ours, theirs = [await new_namespace(hub.client) for _ in range(2)]
        team, other = [await callers.new("submitter", each) for each in (ours, theirs)]
        jobs = JOB.path(ours)
        await honest(
            "a sweep", process, CLIENTS, lambda n: team("POST", jobs, job(ours, f"job-{n}"))
        )
        for title, caller in (("an admin's gets", admin), ("a team's gets", other)):
            path = f"/api/v1/namespaces/{theirs}"
            await honest(title, process, 100, lambda _, c=caller, p=path: c("GET", p))
        for number, (title, sent) in enumerate(floods(ours).items(), 10):
            token = "wrong" if "token" in title else team.token
            flooding = asyncio.wrap_future(pool.submit(run_flood, hub.client.server, token, *sent))
            await asyncio.sleep(sent[0] * SECONDS_TO_CONNECT)
            figures = await beside(other, theirs, process)
            assert (await team("DELETE", f"{jobs}/job-{number}")).code == 200
            print(f"{title:<28}{sent[0]:>5} clients: {figures}, {await flooding}", flush=True)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn")) as flooder,
    ):
        flooder.submit(int).result()  # it has started before anything is timed
        uvloop.run(main(Path(scratch), flooder))
