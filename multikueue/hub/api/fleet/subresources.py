"""Reports on the whole fleet, as subresources of its one `Fleet`."""

from collections.abc import Callable

import msgspec
from aiohttp import web

from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.overview import top_of, tree_of
from multikueue.dispatch.reports.fleet_reports import FLEET_NAME, Evacuation, Top, Tree
from multikueue.hub.api.fleet import job_search, metrics, onboarding
from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call, Endpoint, Handler
from multikueue.hub.auth.access import Access
from multikueue.hub.auth.scope import visible_queues
from multikueue.model.resources import MULTIKUEUE_CLUSTER


def _subresource(answer: Handler, access: Access = Access.ADMIN) -> Endpoint:
    async def handler(call: Call) -> web.StreamResponse:
        if call.name != FLEET_NAME:
            raise statuses.not_found(call.resource, call.name)
        return await answer(call)

    return Endpoint(handler, access)


def _report(make: Callable[[Dispatcher, Call], object]) -> Handler:
    async def handler(call: Call) -> web.Response:
        body = msgspec.json.encode(make(call.leader.dispatcher, call))
        await call.leader.database.commits.barrier()  # the dispatcher runs ahead of the commits
        return call.respond(body)

    return handler


def _tree(dispatcher: Dispatcher, call: Call) -> Tree:
    return tree_of(dispatcher, visible_queues(dispatcher.world.graph, call.user))


def _top(dispatcher: Dispatcher, call: Call) -> Top:
    return top_of(dispatcher, for_admin=call.user.is_admin)


def _evacuation(dispatcher: Dispatcher, call: Call) -> Evacuation:
    cluster = call.request.query.get("cluster", "")
    if cluster not in dispatcher.world.federation.workers:
        raise statuses.not_found(MULTIKUEUE_CLUSTER, cluster)
    return dispatcher.rehearse_loss_of(cluster)


REPORTS = {
    "tree": _subresource(_report(_tree), Access.MEMBER),
    "top": _subresource(_report(_top), Access.MEMBER),
    "latency": _subresource(metrics.latency, Access.MEMBER),
    "jobs": _subresource(job_search.search, Access.MEMBER),
    "check": _subresource(onboarding.check),
    "bootstrap": _subresource(onboarding.bootstrap),
    "import": _subresource(onboarding.import_queues),
    "evacuation": _subresource(_report(_evacuation), Access.FLEET_VIEWER),
    "differences": _subresource(
        _report(lambda dispatcher, _: dispatcher.restoration.differences()), Access.FLEET_VIEWER
    ),
}
