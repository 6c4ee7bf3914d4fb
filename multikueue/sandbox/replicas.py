"""A three-member etcd and hub replicas on it: real processes on loopback, with mutual TLS."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import grpc
from aetcd import rpc

from multikueue.host.certificates import Authority
from multikueue.host.etcd import EtcdEndpoint, etcd_process
from multikueue.host.files import private_folder
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.processes import START_SECONDS, Child
from multikueue.model.errors import Problem
from multikueue.sandbox import launchers
from multikueue.store.etcd import connect

_ASK_SECONDS = 2.0
_FIND_SECONDS = 90.0


@dataclass(frozen=True)
class EtcdCluster:
    endpoint: EtcdEndpoint
    members: Sequence[Child]
    """In the order of the endpoint's URLs. `start()` returns only once there is a quorum."""

    async def leader(self) -> Child:
        """Waits for a member that says it leads."""
        at = self.endpoint
        async with (
            asyncio.timeout(_FIND_SECONDS),
            connect(at.urls, ca=at.ca, cert=at.cert, key=at.key) as etcd,
        ):
            while True:
                for process, member in zip(self.members, etcd.members.all, strict=True):
                    with suppress(grpc.aio.AioRpcError):
                        ask = member.maintenance.Status
                        status = await ask(rpc.StatusRequest(), timeout=_ASK_SECONDS)
                        if status.leader == status.header.member_id:
                            return process
                await asyncio.sleep(0.05)

    async def mend(self) -> None:
        await _mend(self.members)


@dataclass(frozen=True)
class Replicas:
    hubs: Sequence[launchers.Hub]

    async def leader(self) -> launchers.Hub:
        """Waits for one to lead."""
        asking = [asyncio.create_task(_until_leading(hub)) for hub in self.hubs]
        try:
            return await next(asyncio.as_completed(asking, timeout=_FIND_SECONDS))
        finally:
            for task in asking:
                task.cancel()

    async def standbys(self) -> list[launchers.Hub]:
        leader = await self.leader()
        return [hub for hub in self.hubs if hub is not leader and hub.process.running]

    async def mend(self) -> None:
        await _mend([hub.process for hub in self.hubs])


@asynccontextmanager
async def etcd_cluster(folder: Path, *flags: str, size: int = 3) -> AsyncIterator[EtcdCluster]:
    """With etcd's default timing, unless `flags` say otherwise."""
    authority = Authority(private_folder(folder) / "pki")
    peer = authority.issue_peer("peer", [LOOPBACK])
    peers = {f"etcd-{number}": f"https://{LOOPBACK}:{reserve_port()}" for number in range(size)}
    members, urls = [], []
    for name, url in peers.items():
        peering = (
            f"--name={name}",
            f"--listen-peer-urls={url}",
            f"--initial-advertise-peer-urls={url}",
            f"--initial-cluster={','.join(map('='.join, peers.items()))}",
            f"--peer-cert-file={peer.cert}",
            f"--peer-key-file={peer.key}",
            f"--peer-trusted-ca-file={authority.cert}",
            "--peer-client-cert-auth",
        )
        process, at = await etcd_process(folder / name, *flags, peering=peering, trust=authority)
        process.name = name
        members.append(process)
        urls.append(at.urls[0])
    try:
        await _mend(members)
        yield EtcdCluster(replace(at, urls=tuple(urls)), members)
    finally:
        await asyncio.gather(*(member.kill() for member in members))


@asynccontextmanager
async def hub_replicas(
    folder: Path,
    etcd: EtcdEndpoint,
    workers: Mapping[str, Path] | None = None,
    flags: Sequence[str] = (),
    *,
    count: int = 3,
    start_seconds: float = START_SECONDS,
) -> AsyncIterator[Replicas]:
    """Each is ready on return. `workers` gives each worker's kubeconfig."""
    flags = [*etcd_flags(etcd), *flags]
    hubs = (
        launchers.hub(folder / f"hub-{number}", workers, flags, start_seconds=start_seconds)
        for number in range(count)
    )
    async with AsyncExitStack() as stack:
        async with asyncio.TaskGroup() as tasks:
            starting = [tasks.create_task(stack.enter_async_context(hub)) for hub in hubs]
        yield Replicas([task.result() for task in starting])


def etcd_flags(etcd: EtcdEndpoint) -> list[str]:
    files = {"ca": etcd.ca, "cert": etcd.cert, "key": etcd.key}
    return [f"--etcd={','.join(etcd.urls)}", *(f"--etcd-{n}={p}" for n, p in files.items() if p)]


async def _until_leading(hub: launchers.Hub) -> launchers.Hub:
    while True:
        with suppress(Problem):
            async with hub.client.stream("/readyz/leader"):
                return hub
        await asyncio.sleep(0.05)


async def _mend(processes: Sequence[Child]) -> None:
    """Thaws or starts each, and then waits for them all, since one may need the others."""
    for process in processes:
        process.thaw()
        if not process.running:
            await process.spawn()
    for process in processes:
        await process.until_ready()
