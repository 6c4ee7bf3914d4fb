"""The hub process: one HTTPS server, and behind it one replica."""

import resource
import socket
from contextlib import AsyncExitStack

from multikueue.host.connections import Connections
from multikueue.host.etcd import embedded_etcd
from multikueue.host.files import private_folder, sole_use_of
from multikueue.host.serving import serving
from multikueue.hub.api.app import build_app
from multikueue.hub.auth.credentials import Credentials
from multikueue.hub.leadership.replica import Replica
from multikueue.hub.settings import HubSettings
from multikueue.model.urls import https_url
from multikueue.store.etcd import connect
from multikueue.telemetry.tracing import open_spans

_EVERY_ADDRESS = ("0.0.0.0", "::")
# A request may be passed on, to the leader or a worker. The last third is for dispatching.
_FILES_TO_A_CONNECTION = 3


async def run_hub(settings: HubSettings) -> None:
    """Until cancelled, or a `Problem` that trying again cannot mend."""
    connections = Connections(_most_connections(settings.limits.connections))
    folder, hostname = private_folder(settings.data_dir), socket.gethostname()
    is_everywhere = settings.listen.host in _EVERY_ADDRESS
    local = "127.0.0.1" if is_everywhere else settings.listen.host
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_use_of(folder))
        spans = stack.enter_context(open_spans("multikueue-hub"))
        at = settings.etcd.endpoint or await stack.enter_async_context(
            embedded_etcd(folder, settings.etcd.own_quota)
        )
        etcd = await stack.enter_async_context(connect(at.urls, ca=at.ca, cert=at.cert, key=at.key))
        credentials = Credentials(folder, (local, *settings.advertise))
        # Unique among live processes by the lock above, or by the port among one host's containers.
        name = f"{hostname}:{settings.listen.port}:{folder.resolve()}"
        replica = Replica(settings, etcd, credentials, spans, name)
        app, listen = build_app(replica, settings.limits, connections), settings.listen
        port = await stack.enter_async_context(
            serving(app, listen.host, listen.port, credentials.server_tls, connections)
        )
        public = next(iter(settings.advertise), local)
        peer = settings.peer_host or (hostname if is_everywhere else local)
        await replica.run(https_url(public, port), https_url(peer, port))


def _most_connections(wanted: int) -> int:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # often 1,024 till now
    return min(wanted, most_files // _FILES_TO_A_CONNECTION)
