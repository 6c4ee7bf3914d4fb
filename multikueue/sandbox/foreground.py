"""The sandbox as a command in a terminal: its folder, its signals and what it prints."""

import asyncio
import shlex
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console

from multikueue.host.binaries import binary
from multikueue.sandbox.fleet import Fleet, running_fleet, sandbox_spec
from multikueue.sandbox.manifests import CONFIGS

T = TypeVar("T")


def run_interruptibly(main: Coroutine[Any, Any, T]) -> T | None:
    """None if Ctrl-C or SIGTERM ended it, once it has cleaned up."""

    async def guarded() -> T | None:
        task = asyncio.create_task(main)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    return asyncio.run(guarded())


@asynccontextmanager
async def sandbox(folder: Path | None, console: Console) -> AsyncIterator[Fleet]:
    """With no `folder` it uses a temporary one, which stays only after a failure, for its logs."""
    spec, failed = sandbox_spec(), False
    home = folder or Path(tempfile.mkdtemp(prefix="multikueue-"))
    names = ", ".join(cluster.name for cluster in spec.clusters)
    console.out(f"Starting a hub and real control planes ({names}) with simulated nodes...")
    try:
        async with running_fleet(home, spec) as fleet:
            yield fleet
    except Exception:
        failed = True
        raise
    finally:
        if folder is None and not failed:
            shutil.rmtree(home, ignore_errors=True)


async def serve(folder: Path | None, console: Console) -> None:
    async with sandbox(folder, console) as fleet:
        console.out(_instructions(fleet, await binary("kubectl")))
        # Killing a process is a fair experiment, so the rest carry on.
        deaths = [asyncio.create_task(process.ended()) for process in fleet.processes]
        try:
            for death in asyncio.as_completed(deaths):
                console.out(await death)
        finally:
            for task in deaths:
                task.cancel()


def _instructions(fleet: Fleet, kubectl: Path) -> str:
    def quoted(path: Path) -> str:
        return shlex.quote(str(path))

    workers = "\n".join(
        f"  kubectl --kubeconfig {quoted(worker.plane.kubeconfig)} get nodes,jobs -A"
        for worker in fleet.workers.values()
    )
    return f"""
The sandbox is ready. In another terminal:

  export KUBECONFIG={quoted(fleet.hub.kubeconfig)}
  alias kubectl={shlex.quote(quoted(kubectl))}  # if you have none of your own
  kubectl create -f {quoted(CONFIGS / "demo")}
  kubectl get jobs -A -w

To look at the workers:

{workers}

Pods are simulated: no container runs. Press Ctrl-C to stop."""
