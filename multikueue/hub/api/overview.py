"""Reports on the whole fleet, as subresources of its one `Fleet`."""

from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.fleet_reports import FLEET_NAME
from multikueue.dispatch.overview import top_of, tree_of
from multikueue.hub.api import statuses
from multikueue.hub.api.calls import Call


def _report(make: Callable[[Dispatcher], object]) -> Callable[[Call], Awaitable[web.Response]]:
    async def handler(call: Call) -> web.Response:
        if call.name != FLEET_NAME:
            raise statuses.not_found(call.resource, call.name)
        body = msgspec.json.encode(make(call.leader.dispatcher))
        await call.leader.catalog.commits.barrier()  # the dispatcher runs ahead of the commits
        return call.respond(body)

    return handler


REPORTS = {"tree": _report(tree_of), "top": _report(top_of)}
