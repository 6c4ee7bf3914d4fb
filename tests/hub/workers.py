"""The clusters under the hub's tests.

`MULTIKUEUE_TEST_WORKERS` says what admits jobs on them: `agent` (the default), `kueue`, or `mixed`,
which is Kueue on gke alone. `stock_kueue.py` says what Kueue needs.
"""

import asyncio
import os
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from multikueue.cli.client.clusters.worker_account import apply
from multikueue.host.certificates import Authority
from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.kube.client import KubeClient
from multikueue.model.access.worker_role import ACCOUNT, ACCOUNT_NAMESPACE, grants, own_account
from multikueue.sandbox import launchers
from multikueue.sandbox.fleet import SANDBOX_CLUSTERS, running_worker, sandbox_spec
from tests.hub.stock_kueue import stock_kueue
from tests.support.kubectl import Kubectl

_CHOICES = {"agent": (), "kueue": SANDBOX_CLUSTERS, "mixed": ("gke",)}
_CHOSEN = os.environ.get("MULTIKUEUE_TEST_WORKERS") or "agent"
if _CHOSEN not in _CHOICES:
    raise pytest.UsageError(f"MULTIKUEUE_TEST_WORKERS is {_CHOSEN!r}, not {' or '.join(_CHOICES)}")
ON_KUEUE = _CHOICES[_CHOSEN]
if ON_KUEUE and not (os.environ.get("KUEUE_BIN") and os.environ.get("KUEUE_MANIFESTS")):
    raise pytest.UsageError(f"{_CHOSEN} workers need KUEUE_BIN and KUEUE_MANIFESTS")


@dataclass(frozen=True)
class Worker:
    """A cluster with the nodes and flavors that `configs/sandbox` gives its name."""

    kubeconfig: Path
    """For the hub. It allows what `multikueue cluster add` grants, and no more."""
    client: KubeClient
    """An administrator's, as is `kubectl`."""
    kubectl: Kubectl
    authority: Authority


async def with_role(plane):
    kubectl, path = Kubectl(plane.kubeconfig), plane.folder / "hub.kubeconfig"
    await apply(plane.client, [*own_account(ACCOUNT), *grants(ACCOUNT, None, None)])
    account = (ACCOUNT, f"--namespace={ACCOUNT_NAMESPACE}", "--duration=2h")
    token = (await kubectl("create", "token", *account)).strip()
    server, ca = plane.client.server, plane.authority.pem
    write_kubeconfig(path, name=plane.name, server=server, ca=ca, token=token)
    return Worker(path, plane.client, kubectl, plane.authority)


@asynccontextmanager
async def running_workers(folder):
    async with AsyncExitStack() as stack:
        starts = {}
        async with asyncio.TaskGroup() as group:
            for spec in sandbox_spec().clusters:
                admitter = stock_kueue if spec.name in ON_KUEUE else launchers.agent
                worker = running_worker(folder / spec.name, spec, admitter)
                starts[spec.name] = group.create_task(stack.enter_async_context(worker))
        yield {name: start.result() for name, start in starts.items()}
