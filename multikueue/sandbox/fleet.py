"""A hub and its workers: each a real control plane with the agent and simulated nodes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from multikueue.host.binaries import binary
from multikueue.host.files import private_folder, sole_use_of
from multikueue.host.processes import Child
from multikueue.kube.client import KubeClient
from multikueue.kube.files.manifests import read_documents
from multikueue.model.errors import first_error
from multikueue.model.objects import Object
from multikueue.model.resources import CLUSTER_QUEUE, MULTIKUEUE_CLUSTER
from multikueue.sandbox import launchers
from multikueue.sandbox.autoscaler.service import simulated_autoscaler
from multikueue.sandbox.control_plane import ControlPlane, control_plane, controller_manager
from multikueue.sandbox.launchers import Hub
from multikueue.sandbox.manifests import CONFIGS, create_missing
from multikueue.sandbox.nodes.kubelet import simulated_nodes
from multikueue.sandbox.nodes.pools import NodePool
from multikueue.sandbox.watching import until_all

SANDBOX_CLUSTERS = ("onprem", "gke", "aks")


@dataclass(frozen=True)
class ClusterSpec:
    name: str
    pools: Sequence[NodePool]
    objects: Sequence[Object] = ()
    """Namespaces, flavors and queues, in the order in which to create them."""
    agent_flags: Sequence[str] = ()


@dataclass(frozen=True)
class FleetSpec:
    clusters: Sequence[ClusterSpec]
    hub_objects: Sequence[Object] = ()
    hub_flags: Sequence[str] = ()


@dataclass(frozen=True)
class Worker:
    plane: ControlPlane
    agent: Child
    controllers: Child

    @property
    def client(self) -> KubeClient:
        return self.plane.client

    @property
    def processes(self) -> list[Child]:
        return [*self.plane.processes, self.agent, self.controllers]


@dataclass(frozen=True)
class Fleet:
    hub: Hub
    workers: dict[str, Worker]

    @property
    def worker_clients(self) -> dict[str, KubeClient]:
        return {name: worker.client for name, worker in self.workers.items()}

    @property
    def processes(self) -> list[Child]:
        processes = [self.hub.process]
        for worker in self.workers.values():
            processes += worker.processes
        return processes


def pools_of(cluster: str, folder: Path = CONFIGS / "sandbox") -> list[NodePool]:
    return msgspec.convert(read_documents(folder / cluster / "nodes.yaml"), list[NodePool])


def sandbox_spec(clusters: Sequence[str] = SANDBOX_CLUSTERS) -> FleetSpec:
    """The fleet that `configs/sandbox` describes, or some of its clusters."""
    folder = CONFIGS / "sandbox"
    teams = folder / "teams.yaml"

    def cluster(name: str) -> ClusterSpec:
        return ClusterSpec(
            name, pools_of(name), read_documents(folder / name / "queues.yaml", teams)
        )

    return FleetSpec([*map(cluster, clusters)], read_documents(folder / "hub.yaml", teams))


@asynccontextmanager
async def running_fleet(folder: Path, spec: FleetSpec) -> AsyncIterator[Fleet]:
    """Enters once the hub can dispatch to every worker. A used `folder` carries on."""
    folder = private_folder(folder)
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_use_of(folder))
        workers = await start_workers(stack, folder, spec.clusters)
        kubeconfigs = {name: worker.plane.kubeconfig for name, worker in workers.items()}
        hub = await stack.enter_async_context(
            launchers.hub(folder / "hub", kubeconfigs, spec.hub_flags)
        )
        await create_missing(hub.client, spec.hub_objects)
        await until_all(hub.client, MULTIKUEUE_CLUSTER, workers, "Active")
        yield Fleet(hub, workers)


@asynccontextmanager
async def running_worker(
    folder: Path,
    spec: ClusterSpec,
    admitter: Callable[..., AbstractAsyncContextManager[Child]] = launchers.agent,
) -> AsyncIterator[Worker]:
    async with (
        control_plane(folder, spec.name, scheduler=True) as plane,
        simulated_nodes(plane, spec.pools) as kubelet,
        simulated_autoscaler(plane.client, kubelet),
        admitter(plane, *spec.agent_flags) as agent,
        await controller_manager(plane) as controllers,  # after the agent's CRDs
    ):
        await create_missing(plane.client, spec.objects)
        queues = [o["metadata"]["name"] for o in spec.objects if o["kind"] == CLUSTER_QUEUE.kind]
        await until_all(plane.client, CLUSTER_QUEUE, queues, "Active")
        yield Worker(plane, agent, controllers)


async def start_workers(
    stack: AsyncExitStack, folder: Path, clusters: Sequence[ClusterSpec]
) -> dict[str, Worker]:
    await binary("etcd")  # any download is done once, before the clusters race for it
    await binary("kube-apiserver")
    try:
        async with asyncio.TaskGroup() as group:
            starts = {
                spec.name: group.create_task(
                    stack.enter_async_context(running_worker(folder / spec.name, spec))
                )
                for spec in clusters
            }
    except ExceptionGroup as failures:
        raise first_error(failures) from None
    return {name: start.result() for name, start in starts.items()}
