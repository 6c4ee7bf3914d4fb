"""The table of what is served, and to whom. Discovery and `can-i` are made from it."""

from dataclasses import replace
from functools import partial

from multikueue.dispatch.reports.fleet_reports import FLEET
from multikueue.dispatch.reports.job_reports import JOB_REPORTS
from multikueue.hub.api.fleet import subresources
from multikueue.hub.api.identity import reviews, tokens
from multikueue.hub.api.pods import logs, member_writes, members, read_through
from multikueue.hub.api.serving.calls import Endpoint, Handler
from multikueue.hub.api.serving.routing import Route, Routes
from multikueue.hub.api.unserved import UNSERVED
from multikueue.hub.api.verbs import deletes, reads, watches, writes
from multikueue.hub.api.views.objects import Events, Summaries, View, Workloads
from multikueue.hub.api.views.v1beta1 import V1beta1
from multikueue.hub.auth.access import Access
from multikueue.hub.leadership.leader import KEPT
from multikueue.model import resources
from multikueue.model.access.tokens import TOKEN
from multikueue.model.kinds.table import Kinds
from multikueue.model.resources import Resource

_READ: dict[str, Handler] = {"get": reads.get, "list": reads.list_objects, "watch": watches.watch}
_EDIT: dict[str, Handler] = _READ | {"update": writes.update, "patch": writes.patch}
_OWN: dict[str, Handler] = _EDIT | {"create": writes.create, "delete": deletes.delete}
_ALL: dict[str, Handler] = _OWN | {"deletecollection": deletes.delete_selected}
_HUBS_STATUS = "the hub writes the status, so change the object itself"
_FIXED_SIZE = "the hub writes the status; to change the replicas, use kubectl replace --force"

# A ClusterQueue or a Cohort may name other teams, so a team has `tree` in their place.
_KUEUE_READERS = {
    resources.LOCAL_QUEUE: Access.VIEWER,
    resources.RESOURCE_FLAVOR: Access.MEMBER,
    resources.TOPOLOGY: Access.MEMBER,
    resources.WORKLOAD_PRIORITY_CLASS: Access.MEMBER,
    resources.CLUSTER_QUEUE: Access.FLEET_VIEWER,
    resources.COHORT: Access.FLEET_VIEWER,
    resources.ADMISSION_CHECK: Access.FLEET_VIEWER,
    resources.MULTIKUEUE_CONFIG: Access.FLEET_VIEWER,
}

_teams_route = partial(Route, readers=Access.VIEWER, writers=Access.SUBMITTER)


def _status(readers: Access) -> dict[str, Endpoint]:
    return {"status": Endpoint(reads.get, readers)}


def _configuration(resource: Resource) -> Route:
    readers = _KUEUE_READERS.get(resource, Access.ADMIN)
    return Route(View(resource), _ALL, _status(readers), _HUBS_STATUS, readers)


def _question(resource: Resource, answer: Handler) -> Route:
    return Route(View(resource), {"create": answer}, writers=Access.SIGNED_IN, is_question=True)


def _jobs(resource: Resource) -> Route:
    if resource is members.GROUPS:
        verbs = {verb: handler for verb, handler in _ALL.items() if verb != "create"}
        return _teams_route(View(resource), verbs, _status(Access.VIEWER), "create its pods")
    fields = ("status.successful",) if resource is resources.JOB else ()
    way_round = _FIXED_SIZE if resource.group == "apps" else _HUBS_STATUS  # for `kubectl scale`
    return _teams_route(View(resource, fields=fields), _ALL, _status(Access.VIEWER), way_round)


_KUEUE = [
    *(_configuration(resource) for resource in KEPT if resource.group == resources.KUEUE_GROUP),
    _teams_route(
        Workloads(),
        _EDIT,
        _status(Access.VIEWER),
        "it is a view of a job, so act on the job",
    ),
]
_TABLE = [
    Route(
        View(resources.NAMESPACE, fields=("status.phase",)),
        _OWN,
        way_round="delete each namespace by name, which also deletes what is in it",
        readers=Access.VIEWER,
    ),
    Route(View(resources.SECRET, fields=("type",)), _ALL),
    _teams_route(View(resources.CONFIG_MAP), _ALL),
    _teams_route(Events(), _READ, way_round="events are the hub's own record of each job"),
    _teams_route(
        View(resources.POD, fields=members.POD_FIELDS),
        {"get": read_through.get, "list": read_through.list_pods, "watch": read_through.watch}
        | {
            "create": member_writes.create,
            "patch": member_writes.patch,
            "delete": member_writes.delete,
        },
        {"log": Endpoint(logs.log, Access.VIEWER)},
        "to reach or change a pod, use your own context for its CLUSTER",
    ),
    Route(View(resources.PRIORITY_CLASS), _ALL, readers=Access.MEMBER),
    *_KUEUE,  # the first version of a group is the preferred one
    *(replace(route, view=V1beta1(route.view)) for route in _KUEUE),
    Route(
        View(JOB_REPORTS, resources.JOB),
        {},
        {
            "explain": Endpoint(
                reads.report(lambda call, job: call.leader.jobs.explain(job, call.user)),
                Access.VIEWER,
            ),
            "trace": Endpoint(
                reads.report(lambda call, job: call.leader.jobs.trace(job)), Access.VIEWER
            ),
        },
        "read a job's explain or trace; the job itself is in its own group, such as batch/v1",
    ),
    _teams_route(Summaries(), _READ, way_round="it is a view of a job, so act on the job"),
    Route(
        View(FLEET),
        _READ | {"patch": writes.patch},
        subresources.REPORTS,
        "there is always one, named default; patch its spec, or read its tree or top",
        readers=Access.MEMBER,
    ),
    Route(
        View(TOKEN),
        _READ | {"create": tokens.create, "delete": tokens.revoke},
        way_round="a token never changes: revoke it by name, and create another",
    ),
    _question(reviews.WHO_AM_I, reviews.who_am_i),
    *(Route(View(resource), {}, way_round=advice) for resource, advice in UNSERVED.items()),
]


def routes_for(kinds: Kinds) -> Routes:
    routes: dict[tuple[str, str], Route] = {}  # `can-i` is both in it and about it
    for route in (
        *map(_jobs, kinds),  # batch first, so that `jobs` means those
        *_TABLE,
        _question(reviews.CAN_I, partial(reviews.can_i, routes)),
        _question(reviews.WHAT_CAN_I, partial(reviews.what_can_i, routes)),
    ):
        routes[route.view.resource.api_version, route.view.resource.plural] = route
    return routes
