"""CPU use over one simulated day with colocation, and how soon a surge takes the capacity back.

The hub, the agent, the API server and the scheduler are real. The nodes, their metrics and the
load are simulated, and the day is compressed.
"""

import asyncio
import tempfile
import time
from itertools import count
from pathlib import Path
from statistics import mean

from multikueue.agent.core.colocation.settings import Colocation
from multikueue.model.resources import JOB
from multikueue.sandbox.nodes.usage import DAY_SECONDS, PERCENT
from tests.nodes.scene import OPTED_IN, Scene, scene
from tests.support.waiting import until

NODES, DAY, INTERVAL = 2, 120, 2
NIGHT, NOON, SURGE = 10, 40, 50
JOB_CORES, JOB_SECONDS, JOBS_AHEAD = 2, 30, 24


async def main() -> None:
    notes = {PERCENT["cpu"]: f"{NIGHT}-{NOON}", DAY_SECONDS: str(DAY)}
    times = {"interval": f"{INTERVAL}s", "shortWindow": f"{2 * INTERVAL}s", "staleAfter": "20s"}
    with tempfile.TemporaryDirectory() as folder:
        async with scene(Path(folder), NODES, notes, times) as it:
            feeding = asyncio.create_task(_keep_jobs_waiting(it))
            await until(it.running)
            await _measure_a_day(it)
            await _measure_a_surge(it)
            feeding.cancel()


async def _keep_jobs_waiting(it: Scene) -> None:
    numbers = count()
    while True:
        jobs = await it.hub.client.items(JOB.path("default"))
        unfinished = sum(not job["status"].get("succeeded") for job in jobs)
        for _ in range(JOBS_AHEAD - unfinished):
            await it.submit(f"job-{next(numbers)}", JOB_CORES, marks=OPTED_IN, seconds=JOB_SECONDS)
        await asyncio.sleep(5)


async def _measure_a_day(it: Scene) -> None:
    samples, start = [], time.monotonic()
    for second in range(DAY):
        await asyncio.sleep(start + second - time.monotonic())
        samples.append(await it.use())
    print(f"Simulated load: a day of {DAY} s on {NODES} nodes, with metrics every {INTERVAL} s")
    print(f"Mean CPU use by services alone:  {mean(own for _, own in samples):.1%}")
    print(f"Mean CPU use with colocation:    {mean(mean(nodes) for nodes, _ in samples):.1%}")
    print(f"Highest use of any node:         {max(max(nodes) for nodes, _ in samples):.1%}")


async def _measure_a_surge(it: Scene) -> None:
    async def is_taken_back() -> bool:
        return max((await it.use())[0]) <= Colocation().cpu_percent / 100

    async def is_full() -> bool:
        return min((await it.use())[0]) > 0.5

    await it.load(NIGHT)
    await until(is_full)
    before, start = len(await it.running()), time.monotonic()
    await it.load(SURGE)
    await until(is_taken_back)
    took, after = time.monotonic() - start, len(await it.running())
    print(f"Services jump from {NIGHT}% to {SURGE}%, and {before} batch pods fall to {after}")
    print(f"Every node is under its ceiling: {took:.1f} s, or {took / INTERVAL:.1f} intervals")


if __name__ == "__main__":
    asyncio.run(main())
