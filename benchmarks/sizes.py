"""What ten times the size costs, in each dimension: the CPU time of a real hub and a real agent.

The worker is a real kube-apiserver with no nodes: this marks its Jobs and pods as finished.
It exits 1 if a cost grows much faster than the size.
"""

import argparse
import asyncio
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
import uvloop

from benchmarks.size_cases import CASES, Bench
from multikueue.sandbox import launchers
from multikueue.sandbox.control_plane import control_plane

MOST_GROWTH = 1.5
"""Times the growth in size."""
LEAST_SECONDS = 0.15
"""A case is repeated until it has cost the hub this much, since CPU time comes in ticks."""


async def cost(bench, processes, case, size):
    """For each process, the seconds of one run."""

    def used():
        return [sum(each.cpu_times()[:2]) for each in processes]

    async def at_rest():
        while True:
            before = used()
            await asyncio.sleep(0.2)
            if sum(used()) - sum(before) < 0.015:
                return used()

    before, runs = await at_rest(), 0
    while used()[0] - before[0] < LEAST_SECONDS:
        await case(bench, size)
        runs += 1
    return [(now - then) / runs for now, then in zip(await at_rest(), before, strict=True)]


async def main(options, folder):
    """Returns the cases that grow too fast."""
    async with AsyncExitStack() as stack:
        worker = await stack.enter_async_context(control_plane(folder / "worker"))
        agent = await stack.enter_async_context(launchers.agent(worker))
        hub = await stack.enter_async_context(
            launchers.hub(folder / "hub", {"one": worker.kubeconfig})
        )
        bench, too_fast = Bench(hub.client, worker.client), []
        await bench.set_up()
        processes = [psutil.Process(each.pid) for each in (hub.process, agent)]
        print(f"{'':<32}{'the hub, ms':>24}{'the agent, ms':>24}")
        for name in options.cases or CASES:
            case, *sizes = CASES[name]
            small, large = (max(1, int(size * options.scale)) for size in sizes)
            costs = [await cost(bench, processes, case, size) for size in (small, large)]
            line = f"{name:<14}{small:>8,}{large:>10,}"
            for less, more in zip(*costs, strict=True):
                growth = more / less if less > 0.001 else 0  # or it had no part in this
                line += f"{less * 1e3:9.0f}{more * 1e3:8.0f}{growth:6.1f}x" if growth else " " * 24
                too_fast += [name] * (growth > MOST_GROWTH * large / small)
            print(line, flush=True)
        return too_fast


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--scale", type=float, default=1, help="a factor for all sizes")
    with tempfile.TemporaryDirectory() as scratch:
        if too_fast := uvloop.run(main(parser.parse_args(), Path(scratch))):
            sys.exit(f"These grow faster than their size: {', '.join(dict.fromkeys(too_fast))}")
