"""The hub process: one HTTPS server, and behind it one replica."""

import socket
from contextlib import AsyncExitStack

from aiohttp import web

from multikueue.host.etcd import embedded_etcd
from multikueue.host.files import private_folder, sole_use_of
from multikueue.hub.api.app import build_app
from multikueue.hub.credentials import Credentials
from multikueue.hub.replica import Replica
from multikueue.hub.settings import HubSettings
from multikueue.hub.telemetry import open_telemetry
from multikueue.model.errors import Problem
from multikueue.store.etcd import connect

_EVERY_ADDRESS = ("0.0.0.0", "::")


async def run_hub(settings: HubSettings) -> None:
    """Until cancelled, or a `Problem` that trying again cannot mend."""
    folder, hostname = private_folder(settings.data_dir), socket.gethostname()
    is_everywhere = settings.host in _EVERY_ADDRESS
    local = "127.0.0.1" if is_everywhere else settings.host
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_use_of(folder))
        spans = stack.enter_context(open_telemetry())
        at = settings.etcd or await stack.enter_async_context(
            embedded_etcd(folder, settings.etcd_quota)
        )
        etcd = await stack.enter_async_context(connect(at.urls, ca=at.ca, cert=at.cert, key=at.key))
        credentials = Credentials(folder, (local, *settings.advertised))
        # Unique among live processes by the lock above, or by the port among one host's containers.
        name = f"{hostname}:{settings.port}:{folder.resolve()}"
        replica = Replica(settings, etcd, credentials, spans, name)
        port = await _listen(replica, settings, stack)
        public = next(iter(settings.advertised), local)
        peer = settings.peer_host or (hostname if is_everywhere else local)
        await replica.run(_url(public, port), _url(peer, port))


async def _listen(replica: Replica, settings: HubSettings, stack: AsyncExitStack) -> int:
    """Returns the port."""
    host, port, tls = settings.host, settings.port, replica.credentials.server_tls
    app = build_app(replica)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, host, port, ssl_context=tls, backlog=1024).start()
    except OSError as error:
        raise Problem(f"cannot listen on {host}:{port}: {error.strerror}") from error
    return int(runner.addresses[0][1])


def _url(host: str, port: int) -> str:
    return f"https://{f'[{host}]' if ':' in host else host}:{port}"
