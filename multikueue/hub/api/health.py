"""Probes. They need no token, so they say only yes or no, and ask for no retry."""

from aiohttp import web

from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Visit
from multikueue.hub.api.serving.proxy import NotServed
from multikueue.hub.leadership.leader import Leader
from multikueue.store.members import EtcdError

_NOT_READY = "this replica is not ready, or does not lead; its log says why"


async def alive(_: Visit) -> web.Response:
    return web.Response(text="ok")


async def ready(visit: Visit) -> web.Response:
    if not visit.replica.is_ready:
        raise statuses.unavailable(_NOT_READY)
    return await alive(visit)


async def leading(visit: Visit) -> web.Response:
    if visit.replica.leader is None:
        raise statuses.unavailable(_NOT_READY)
    await confirm(visit.replica.leader)
    return await alive(visit)


async def confirm(leader: Leader) -> None:
    """A leader that was frozen may have been replaced without knowing, and its memory be stale."""
    try:
        await leader.database.commits.barrier()
    except EtcdError as error:
        raise NotServed(str(error)) from None
