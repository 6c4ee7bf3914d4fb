"""The real `multikueue agent` and `multikueue hub` commands, as child processes."""

import os
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from multikueue.host.files import private_folder
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.processes import START_SECONDS, Child
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient
from multikueue.kube.files.settings_file import VARIABLE_PREFIX
from multikueue.model.labels import QUEUE_NAME
from multikueue.model.resources import JOB, WORKLOAD
from multikueue.sandbox.control_plane import ControlPlane, answers_ready

_MULTIKUEUE = (sys.executable, "-m", "multikueue")
_PROBE_POD = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}
_PROBE_JOB = {
    "metadata": {"generateName": "probe-", "labels": {QUEUE_NAME: "probe"}},
    "spec": {"template": {"spec": _PROBE_POD}},
}


@dataclass(frozen=True)
class Hub:
    data_dir: Path
    kubeconfig: Path
    client: KubeClient
    process: Child
    """After `kill()`, `start()` brings it back on the same port, and returns once it leads."""


def agent(plane: ControlPlane, *flags: str) -> Child:
    """Use as `async with agent(plane) as process`."""

    async def takes_jobs() -> bool:
        await plane.client.get(WORKLOAD.path(), {"limit": "1"})  # the CRD that it installs last
        # After a restart, this fails until the new process has registered its webhook.
        await plane.client.create(JOB.path("default"), _PROBE_JOB, {"dryRun": "All"})
        return True

    argv = [*_MULTIKUEUE, "agent", "--kubeconfig", str(plane.kubeconfig), "--install-crds", *flags]
    name, log = f"{plane.name}'s agent", plane.folder / "agent.log"
    return Child(name, argv, log=log, ready=takes_jobs, env=_environment())


@asynccontextmanager
async def hub(
    data_dir: Path,
    workers: Mapping[str, Path] | None = None,
    flags: Sequence[str] = (),
    *,
    start_seconds: float = START_SECONDS,
) -> AsyncIterator[Hub]:
    """`workers` gives each worker's kubeconfig. It runs its own etcd unless `flags` names one."""
    data_dir = private_folder(data_dir)
    kubeconfig, log = data_dir / "admin.kubeconfig", data_dir / "hub.log"

    async def leads() -> bool:
        async with KubeClient(from_file(kubeconfig)) as client:
            return await answers_ready(client)

    argv = [*_MULTIKUEUE, "hub", "--data-dir", str(data_dir)]
    argv += ["--listen", f"{LOOPBACK}:{reserve_port()}", *flags]
    for name, path in (workers or {}).items():
        argv += ["--worker", f"{name}={path}"]
    process = Child(
        "the hub", argv, log=log, ready=leads, env=_environment(), start_seconds=start_seconds
    )
    async with process, KubeClient(from_file(kubeconfig)) as client:
        yield Hub(data_dir, kubeconfig, client, process)


def _environment() -> dict[str, str]:
    """Settings in the user's shell are meant for a real hub, and may name its etcd."""
    return {name: text for name, text in os.environ.items() if not name.startswith(VARIABLE_PREFIX)}
