"""A real Kubernetes control plane on loopback."""

import os
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from multikueue.host.binaries import binary
from multikueue.host.certificates import Authority
from multikueue.host.etcd import EtcdEndpoint, etcd_process
from multikueue.host.files import private_folder, write_private
from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.processes import Child
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient
from multikueue.model.resources import NAMESPACE

# Node lifecycle is left out, so a simulated node stays Ready without writing heartbeats.
_CONTROLLERS = (
    "job,deployment,replicaset,statefulset,"
    "garbagecollector,namespace,ttl-after-finished,podgc,serviceaccount-token"
)
_COMPONENT_FLAGS = (
    "--secure-port=0",
    "--leader-elect=false",
    "--kube-api-qps=5000",
    "--kube-api-burst=10000",
)


@dataclass(frozen=True)
class ControlPlane:
    name: str
    folder: Path
    kubeconfig: Path
    client: KubeClient
    authority: Authority
    """Signs the API server's certificates. Its one client certificate is for kubelets."""
    etcd: Child
    apiserver: Child
    """After `kill()`, `start()` brings it back on the same port."""
    processes: Sequence[Child]


@asynccontextmanager
async def control_plane(
    folder: Path, name: str = "cluster", *, controllers: bool = False, scheduler: bool = False
) -> AsyncIterator[ControlPlane]:
    """etcd and kube-apiserver; `controllers` makes pods for Jobs, and `scheduler` binds them."""
    folder = private_folder(folder)
    authority, port, kubeconfig = Authority(folder / "pki"), reserve_port(), folder / "kubeconfig"
    token = secrets.token_urlsafe(32)
    write_private(folder / "tokens.csv", f"{token},admin,admin,system:masters\n".encode())
    server = f"https://{LOOPBACK}:{port}"
    write_kubeconfig(kubeconfig, name=name, server=server, ca=authority.pem, token=token)

    processes: list[Child] = []
    async with AsyncExitStack() as stack:

        async def run(child: Child) -> None:
            # Killed, since a graceful kube-apiserver waits up to a minute for its watches.
            stack.push_async_callback(child.kill)
            processes.append(child)
            await child.start()

        client = await stack.enter_async_context(KubeClient(from_file(kubeconfig)))
        etcd, endpoint = await etcd_process(folder / "etcd", "--unsafe-no-fsync")
        await run(etcd)
        apiserver = Child(
            f"{name}'s kube-apiserver",
            [await binary("kube-apiserver"), *_apiserver_flags(folder, port, authority, endpoint)],
            log=folder / "kube-apiserver.log",
            ready=partial(_is_usable, client),
            env=os.environ | {"GOGC": "300"},  # more memory for less CPU, as several share a host
        )
        await run(apiserver)
        plane = ControlPlane(
            name, folder, kubeconfig, client, authority, etcd, apiserver, processes
        )
        if controllers:
            await run(await controller_manager(plane))
        if scheduler:
            await run(await _component(plane, "kube-scheduler"))
        yield plane


async def controller_manager(plane: ControlPlane) -> Child:
    """Yet to be started. Its garbage collector takes up to 30 s to notice a later CRD."""
    flags = (
        f"--controllers={_CONTROLLERS}",
        "--concurrent-job-syncs=20",
        f"--service-account-private-key-file={_account_key(plane.folder)}",
        f"--root-ca-file={plane.authority.cert}",
    )
    return await _component(plane, "kube-controller-manager", *flags)


async def answers_ready(client: KubeClient) -> bool:
    """Raises a `Problem` until `/readyz` says yes."""
    async with client.stream("/readyz", idle_seconds=10):
        return True


async def _is_usable(client: KubeClient) -> bool:
    # The built-in namespaces are made in the background.
    for name in ("default", "kube-system"):
        await client.get(NAMESPACE.path(name=name))
    return await answers_ready(client)


def _account_key(folder: Path) -> Path:
    """The one key that outlasts a restart, as service accounts' tokens must."""
    return folder / "pki" / "ca.key"


def _apiserver_flags(
    folder: Path, port: int, authority: Authority, etcd: EtcdEndpoint
) -> list[str]:
    serving = authority.issue_server("kube-apiserver", [LOOPBACK, "localhost"])
    to_kubelet = authority.issue_client("kube-apiserver-to-kubelet")
    return [
        f"--bind-address={LOOPBACK}",
        f"--advertise-address={LOOPBACK}",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",  # it refuses to advertise a loopback address
        "--service-cluster-ip-range=127.10.0.0/24",
        f"--tls-cert-file={serving.cert}",
        f"--tls-private-key-file={serving.key}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        f"--etcd-servers={','.join(etcd.urls)}",
        f"--etcd-cafile={etcd.ca}",
        f"--etcd-certfile={etcd.cert}",
        f"--etcd-keyfile={etcd.key}",
        f"--kubelet-certificate-authority={authority.cert}",
        f"--kubelet-client-certificate={to_kubelet.cert}",
        f"--kubelet-client-key={to_kubelet.key}",
        f"--proxy-client-cert-file={to_kubelet.cert}",  # for the simulated metrics server
        f"--proxy-client-key-file={to_kubelet.key}",
        "--kubelet-preferred-address-types=InternalIP",
        "--service-account-issuer=https://localhost",
        f"--service-account-key-file={_account_key(folder)}",
        f"--service-account-signing-key-file={_account_key(folder)}",
        # Each of these waits for a controller that does not run here.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        "--enable-priority-and-fairness=false",
        "--profiling=false",
        "--feature-gates=WatchList=false",  # it needs a newer etcd than conda-forge has
    ]


async def _component(
    plane: ControlPlane, program: Literal["kube-controller-manager", "kube-scheduler"], *flags: str
) -> Child:
    argv = [str(await binary(program)), f"--kubeconfig={plane.kubeconfig}"]
    argv += [*_COMPONENT_FLAGS, *flags]
    return Child(f"{plane.name}'s {program}", argv, log=plane.folder / f"{program}.log")
