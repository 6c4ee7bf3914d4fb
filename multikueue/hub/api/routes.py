"""The table of what is served. Discovery is made from it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from aiohttp import web

from multikueue.dispatch.reports import JOB_REPORTS
from multikueue.hub.api import deletes, pods, reads, watches, writes
from multikueue.hub.api.calls import Call
from multikueue.hub.api.v1beta1 import V1beta1
from multikueue.hub.api.views import Events, View, Workloads
from multikueue.hub.leader import KEPT
from multikueue.model import resources
from multikueue.model.batch_job import BATCH_JOB
from multikueue.model.resources import Resource

Handler = Callable[[Call], Awaitable[web.StreamResponse]]


@dataclass(frozen=True)
class Route:
    view: View
    verbs: Mapping[str, Handler]
    subresources: Mapping[str, Handler] = field(default_factory=dict)
    """These can only be read."""
    way_round: str = ""
    """What to do in place of whatever else is asked."""


_READ: dict[str, Handler] = {"get": reads.get, "list": reads.list_objects, "watch": watches.watch}
_EDIT: dict[str, Handler] = _READ | {"update": writes.update, "patch": writes.patch}
_OWN: dict[str, Handler] = _EDIT | {"create": writes.create, "delete": deletes.delete}
_ALL: dict[str, Handler] = _OWN | {"deletecollection": deletes.delete_selected}
_STATUS = {"status": reads.get}
_HUBS_STATUS = "the hub writes the status, so change the object itself"


def _refused(group: str, kind: str, short_name: str, way_round: str) -> Route:
    """It is in discovery with no verbs, or kubectl would blame a missing CRD and never ask."""
    resource = Resource(group, "v1", kind, f"{kind.lower()}s", True, (short_name,))
    return Route(View(resource), {}, way_round=way_round)


def _reports() -> Route:
    view = View(JOB_REPORTS)
    view.source = resources.JOB
    reports = {
        "explain": reads.report(lambda leader, job: leader.explain(job)),
        "trace": reads.report(lambda leader, job: leader.trace(job)),
    }
    return Route(view, {}, reports, "read a job's explain or trace; the job itself is in batch/v1")


_KUEUE = [
    *(
        Route(View(r), _ALL, _STATUS, _HUBS_STATUS)
        for r in KEPT
        if r.group == resources.KUEUE_GROUP
    ),
    Route(
        Workloads(BATCH_JOB), _EDIT, _STATUS, "a Workload is a view of a job: create or delete that"
    ),
]
_TABLE = [
    Route(
        View(resources.NAMESPACE, fields=("status.phase",)),
        _OWN,
        way_round="delete each namespace by name, which also deletes what is in it",
    ),
    Route(View(resources.SECRET, fields=("type",)), _ALL),
    Route(View(resources.CONFIG_MAP), _ALL),
    Route(Events(BATCH_JOB), _READ, way_round="events are the hub's own record of each job"),
    Route(
        View(resources.POD, fields=("status.phase", "spec.nodeName")),
        {"get": pods.get, "list": pods.list_pods, "watch": pods.watch},
        {"log": pods.log},
        "submit a Job to run a pod; to reach or change one, use your own context for its CLUSTER",
    ),
    Route(View(resources.JOB, fields=("status.successful",)), _ALL, _STATUS, _HUBS_STATUS),
    _refused(
        "batch", "CronJob", "cj", "run it on a cluster, with a pod that submits a Job to the hub"
    ),
    Route(View(resources.PRIORITY_CLASS), _ALL),
    *_KUEUE,  # the first version of a group is the preferred one
    *(Route(V1beta1(r.view), r.verbs, r.subresources, r.way_round) for r in _KUEUE),
    _reports(),
]

ROUTES = {(r.view.resource.api_version, r.view.resource.plural): r for r in _TABLE}
