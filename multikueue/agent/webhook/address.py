"""Where the webhook listens, and how the API server finds it."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from multikueue.agent.settings import NAME, Settings
from multikueue.host.ports import LOOPBACK
from multikueue.model.errors import Problem
from multikueue.model.objects import Object
from multikueue.model.urls import https_url

_PORT = 9443


class Address(NamedTuple):
    host: str
    """The name in its certificate."""
    bind: str | None
    """None for every interface."""
    port: int
    """0 for any that is free."""
    service: Object | None = None

    def client_config(self, port: int) -> Object:
        if self.service:
            return {"service": self.service}
        return {"url": f"{https_url(self.host, port)}/"}


def choose_address(settings: Settings, server: str, own_cluster: str | None) -> Address:
    """`own_cluster` is the API server's host of the cluster in whose pod this runs, if it does."""
    host, port, api_host = settings.webhook.host, settings.webhook.port, urlsplit(server).hostname
    if host is not None:
        return Address(host, host if _is_loopback(host) else None, port or _PORT)
    if _is_loopback(api_host or ""):
        return Address(LOOPBACK, LOOPBACK, port or 0)
    if api_host == own_cluster:
        service = {"namespace": settings.namespace, "name": NAME}
        return Address(f"{NAME}.{settings.namespace}.svc", None, port or _PORT, service)
    raise Problem(
        f"the API server at {server} has no way to reach the agent's webhook; in the --config"
        " file, set webhook.host to this machine's address, or webhook.enabled to false"
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
