"""The sandbox as a command in a terminal: its folder and what it prints."""

import asyncio
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from rich.console import Console

from multikueue.host.binaries import binary
from multikueue.hub.dashboard.files import HOME
from multikueue.model.errors import ApiError, first_error
from multikueue.sandbox.bare import BARE, bare_cluster
from multikueue.sandbox.fleet import Fleet, Worker, running_fleet, sandbox_spec
from multikueue.sandbox.manifests import CONFIGS


@asynccontextmanager
async def sandbox(folder: Path | None, console: Console) -> AsyncIterator[Fleet]:
    """With no `folder` it uses a temporary one, which stays only after a failure, for its logs."""
    spec, failed = sandbox_spec(), False
    names = ", ".join(cluster.name for cluster in spec.clusters)
    console.out(f"Starting a hub and real control planes ({names}) with simulated nodes...")
    home = folder or Path(tempfile.mkdtemp(prefix="multikueue-"))
    try:
        async with running_fleet(home, spec) as fleet:
            yield fleet
    except Exception as error:
        failed = not _is_users_doing(first_error(error))
        raise
    finally:
        if folder is None and failed:
            console.out(f"The sandbox's logs are kept in {home}")
        elif folder is None:
            shutil.rmtree(home, ignore_errors=True)


def _is_users_doing(error: BaseException) -> bool:
    return isinstance(error, BrokenPipeError) or (isinstance(error, ApiError) and error.code < 500)


async def serve(folder: Path | None, console: Console, *, with_bare: bool) -> None:
    async with sandbox(folder, console) as fleet, AsyncExitStack() as stack:
        bare = None
        if with_bare:
            bare = await stack.enter_async_context(bare_cluster(fleet.hub.data_dir.parent))
        console.out(_instructions(fleet, bare, await binary("kubectl")))
        processes = [*fleet.processes, *(bare.processes if bare else ())]
        # Killing a process is a fair experiment, so the rest carry on.
        deaths = [asyncio.create_task(process.ended()) for process in processes]
        try:
            for death in asyncio.as_completed(deaths):
                console.out(await death)
        finally:
            for task in deaths:
                task.cancel()


def _instructions(fleet: Fleet, bare: Worker | None, kubectl: Path) -> str:
    def quoted(path: Path) -> str:
        return shlex.quote(str(path))

    workers = "\n".join(
        f"  kubectl --kubeconfig {quoted(worker.plane.kubeconfig)} get nodes,jobs -A"
        for worker in fleet.workers.values()
    )
    if bare:
        join = f"multikueue cluster add {BARE} --bootstrap --kubeconfig"
        workers += f"\n\nTo join the bare cluster:\n\n  {join} {quoted(bare.plane.kubeconfig)}"
    return f"""
The sandbox is ready. In another terminal:

  export KUBECONFIG={quoted(fleet.hub.kubeconfig)}
  alias kubectl={shlex.quote(quoted(kubectl))}  # if you have none of your own
  kubectl create -f {quoted(CONFIGS / "demo")}
  kubectl get jobs -A -w
  multikueue dashboard  # opens it signed in; {fleet.hub.client.server}{HOME} asks for a token

To look at the workers:

{workers}

Pods are simulated: no container runs. Press Ctrl-C to stop."""
