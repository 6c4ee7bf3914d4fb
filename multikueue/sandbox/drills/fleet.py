"""The fleet that drills share: three hubs on three etcd members, and two workers behind relays."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from multikueue.host.processes import Child
from multikueue.kube.client import KubeClient
from multikueue.kube.files.manifests import read_documents
from multikueue.model.resources import MULTIKUEUE_CLUSTER
from multikueue.sandbox.fleet import ClusterSpec, Worker, start_workers
from multikueue.sandbox.manifests import CONFIGS, create_missing
from multikueue.sandbox.nodes.pools import NodePool
from multikueue.sandbox.relay import Relay
from multikueue.sandbox.replicas import EtcdCluster, Replicas, etcd_cluster, hub_replicas
from multikueue.sandbox.watching import until_all

WORKERS = VICTIM, BYSTANDER = "north", "south"
"""The hub prefers the first, so that is the one to harm."""
WORKER_LOST_SECONDS = 2

_POOL = NodePool("cpu", {"cpu": 64, "memory": "64Gi"})


@dataclass(frozen=True)
class DrillFleet:
    etcd: EtcdCluster
    replicas: Replicas
    workers: dict[str, Worker]
    relays: dict[str, Relay]
    """Only the hubs go through these. The checker and the kubelets have their own way."""

    @property
    def worker_clients(self) -> dict[str, KubeClient]:
        return {name: worker.client for name, worker in self.workers.items()}

    @property
    def processes(self) -> list[Child]:
        hubs = (hub.process for hub in self.replicas.hubs)
        return [*self.etcd.members, *hubs, *self._worker_processes]

    @property
    def _worker_processes(self) -> list[Child]:
        return [process for worker in self.workers.values() for process in worker.processes]

    async def mend(self) -> None:
        """Undoes every fault, and returns when each process is ready."""
        for relay in self.relays.values():
            await relay.mend()
        await self.etcd.mend()
        await self.replicas.mend()
        for process in self._worker_processes:
            if not process.running:
                await process.start()


@asynccontextmanager
async def running_drill_fleet(
    folder: Path,
    *,
    size: int = 3,
    hub_flags: Sequence[str] = (),
    agent_flags: Mapping[str, Sequence[str]] | None = None,
) -> AsyncIterator[DrillFleet]:
    """`size` is the number of hubs, and of etcd's members. `agent_flags` are by worker."""
    configs = CONFIGS / "drills"
    objects = read_documents(configs / "team.yaml", configs / "worker.yaml")
    async with AsyncExitStack() as stack:
        specs = [ClusterSpec(n, [_POOL], objects, (agent_flags or {}).get(n, ())) for n in WORKERS]
        workers, relays, kubeconfigs = await start_workers(stack, folder, specs), {}, {}
        for name, worker in workers.items():
            relay = relays[name] = await stack.enter_async_context(Relay(worker.client.server))
            relayed = worker.plane.folder / "relayed.kubeconfig"
            kubeconfigs[name] = relay.rewrite(worker.plane.kubeconfig, relayed)
        etcd = await stack.enter_async_context(etcd_cluster(folder / "etcd", size=size))
        flags = [f"--worker-lost-timeout={WORKER_LOST_SECONDS}s", *hub_flags]
        replicas = await stack.enter_async_context(
            hub_replicas(folder, etcd.endpoint, kubeconfigs, flags, count=size)
        )
        stack.push_async_callback(_kill_hubs, replicas)
        hub = (await replicas.leader()).client
        await create_missing(hub, read_documents(configs / "team.yaml", configs / "hub.yaml"))
        await until_all(hub, MULTIKUEUE_CLUSTER, workers, "Active")
        yield DrillFleet(etcd, replicas, workers, relays)


async def _kill_hubs(replicas: Replicas) -> None:
    """Ctrl-C may come while etcd is down, and a clean stop would wait for it."""
    await asyncio.gather(*(hub.process.kill() for hub in replicas.hubs))
