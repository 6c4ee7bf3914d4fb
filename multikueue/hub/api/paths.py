"""The table of what is served beside resources. Each replica answers these by itself, to GET."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from aiohttp import web

from multikueue.hub.api import health
from multikueue.hub.api.fleet import metrics
from multikueue.hub.api.serving.calls import Visit
from multikueue.hub.auth.access import Access
from multikueue.hub.dashboard import files


class Page(NamedTuple):
    handler: Callable[[Visit], Awaitable[web.StreamResponse]]
    access: Access = Access.ADMIN
    is_probe: bool = False
    """No limit applies, or a flood from its address could get the hub restarted."""


async def _dashboard(visit: Visit) -> web.Response:
    return files.response_for(visit.request.path)


PATHS = {
    **dict.fromkeys(("/", "/dashboard", "/dashboard/*"), Page(_dashboard, Access.PUBLIC)),
    "/healthz": Page(health.alive, Access.PUBLIC, is_probe=True),
    "/livez": Page(health.alive, Access.PUBLIC, is_probe=True),
    "/readyz": Page(health.ready, Access.PUBLIC, is_probe=True),
    "/readyz/leader": Page(health.leading, Access.PUBLIC, is_probe=True),
    "/metrics": Page(metrics.scrape, Access.MEMBER),
}
"""`/name/*` stands for `/name/` and all that is under it."""


def page_at(path: str) -> Page | None:
    top, slash, _ = path[1:].partition("/")
    return PATHS.get(path) or PATHS.get(f"/{top}{slash}*") or PATHS.get(path.removesuffix("/"))
