"""A one-member etcd of our own, which no other local user can reach."""

import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp

from multikueue.host.binaries import binary
from multikueue.host.certificates import Authority
from multikueue.host.files import private_folder, sole_use_of
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.processes import Child

# A socket file in etcd's working directory, which is private. Being relative, it fits a socket
# address however long that directory's path is. etcd insists on the form host:port.
_PEER_URL = "unix://localhost:2380"


@dataclass(frozen=True)
class EtcdEndpoint:
    urls: tuple[str, ...]
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None


@asynccontextmanager
async def embedded_etcd(data_dir: Path) -> AsyncIterator[EtcdEndpoint]:
    """Keeps its data, certificates and log in `data_dir/etcd`."""
    folder = private_folder(data_dir / "etcd")
    with sole_use_of(folder):
        process, endpoint = await etcd_process(folder)
        async with process:
            yield endpoint


async def etcd_process(folder: Path, *flags: str) -> tuple[Child, EtcdEndpoint]:
    """An etcd that is yet to be started, and how to reach it."""
    folder = private_folder(folder)
    authority = Authority(folder / "pki")  # of its own, so that it trusts no one else's client
    server, client = authority.issue_server("etcd", [LOOPBACK]), authority.issue_client("client")
    url = f"https://{LOOPBACK}:{reserve_port()}"
    argv: list[str | Path] = [
        await binary("etcd"),
        "--data-dir=data",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--cert-file={server.cert}",
        f"--key-file={server.key}",
        f"--trusted-ca-file={authority.cert}",
        "--client-cert-auth",
        "--enable-grpc-gateway=false",
        f"--listen-peer-urls={_PEER_URL}",
        f"--initial-advertise-peer-urls={_PEER_URL}",
        f"--initial-cluster=default={_PEER_URL}",
        # Each start waits out one election, which a lone member cannot lose.
        "--heartbeat-interval=50",
        "--election-timeout=250",
        "--auto-compaction-mode=periodic",
        "--auto-compaction-retention=5m",
        "--logger=zap",
        "--log-level=warn",
        *flags,
    ]
    tls = ssl.create_default_context(cafile=authority.cert)
    tls.load_cert_chain(client.cert, client.key)
    # etcd takes ETCD_* variables as flags, and they are meant for some other etcd.
    env = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
    ready = partial(_is_serving, url, tls)
    process = Child("etcd", argv, log=folder / "etcd.log", ready=ready, env=env, cwd=folder)
    return process, EtcdEndpoint((url,), authority.cert, client.cert, client.key)


async def _is_serving(url: str, tls: ssl.SSLContext) -> bool:
    """etcd answers once it has a leader. `/health` would also fail when it is merely full."""
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as http,
            http.get(f"{url}/version", ssl=tls) as response,
        ):
            return response.ok
    except (aiohttp.ClientError, TimeoutError):
        return False
