"""A one-member etcd of our own, which no other local user can reach."""

import asyncio
import logging
import os
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp

from multikueue.host.binaries import binary
from multikueue.host.certificates import Authority
from multikueue.host.files import InUse, private_folder, sole_use_of, write_private
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.processes import Child
from multikueue.model.errors import Problem

log = logging.getLogger(__name__)

# A socket file in etcd's working directory, which is private. Being relative, it fits a socket
# address however long that directory's path is. etcd insists on the form host:port.
_PEER_URL = "unix://localhost:2380"
_ALONE = (
    f"--listen-peer-urls={_PEER_URL}",
    f"--initial-advertise-peer-urls={_PEER_URL}",
    f"--initial-cluster=default={_PEER_URL}",
    # Each start waits out one election, which a lone member cannot lose.
    "--heartbeat-interval=50",
    "--election-timeout=250",
)
_RESTART_SECONDS = 2.0

DEFAULT_QUOTA = 8 * 2**30
"""The most that etcd recommends. It takes only the disk space that it uses."""


@dataclass(frozen=True)
class EtcdEndpoint:
    urls: tuple[str, ...]
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None


@asynccontextmanager
async def embedded_etcd(data_dir: Path, quota: int = DEFAULT_QUOTA) -> AsyncIterator[EtcdEndpoint]:
    """Keeps its data, certificates and log in `data_dir/etcd`. If it dies it is started again."""
    folder = private_folder(private_folder(data_dir) / "etcd")
    with sole_use_of(folder):
        process, endpoint = await etcd_process(folder, f"--quota-backend-bytes={quota}")
        write_private(folder / "url", endpoint.urls[0].encode())
        async with process:
            restarting = asyncio.create_task(_restart_for_ever(process))
            try:
                yield endpoint
            finally:
                restarting.cancel()
                await asyncio.wait([restarting])


@asynccontextmanager
async def borrowed_etcd(data_dir: Path) -> AsyncIterator[EtcdEndpoint]:
    """The embedded etcd that another process runs there, or else one of our own."""
    async with AsyncExitStack() as stack:
        try:
            endpoint = await stack.enter_async_context(embedded_etcd(data_dir))
        except InUse:
            url, pki = (data_dir / "etcd/url").read_text(), data_dir / "etcd/pki"
            endpoint = EtcdEndpoint((url,), pki / "ca.crt", pki / "client.crt", pki / "client.key")
        yield endpoint


def has_embedded_etcd(data_dir: Path) -> bool:
    return os.access(data_dir / "etcd/data", os.R_OK)


async def _restart_for_ever(process: Child) -> None:
    while True:
        log.warning("%s; starting it again", await process.ended())
        try:
            await process.start()
        except Problem:
            await asyncio.sleep(_RESTART_SECONDS)


async def etcd_process(
    folder: Path, *flags: str, peering: Sequence[str] = _ALONE, trust: Authority | None = None
) -> tuple[Child, EtcdEndpoint]:
    """An etcd that is yet to be started, and how to reach it."""
    folder = private_folder(folder)
    authority = trust or Authority(folder / "pki")  # of its own, so it trusts no one else's client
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
        *peering,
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
