"""The table of what is served. Discovery is made from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from multikueue.dispatch.fleet_reports import FLEET_REPORTS
from multikueue.dispatch.reports import JOB_REPORTS
from multikueue.hub.api import deletes, overview, pods, reads, watches, writes
from multikueue.hub.api.calls import Endpoint, Handler
from multikueue.hub.api.v1beta1 import V1beta1
from multikueue.hub.api.views import Events, View, Workloads
from multikueue.hub.auth.access import Access
from multikueue.hub.leader import KEPT, Leader
from multikueue.model import resources
from multikueue.model.batch_job import BATCH_JOB
from multikueue.model.resources import Resource


@dataclass(frozen=True)
class Route:
    view: View
    verbs: Mapping[str, Handler]
    subresources: Mapping[str, Endpoint] = field(default_factory=dict)
    """These can only be read."""
    way_round: str = ""
    """What to do in place of whatever else is asked."""
    readers: Access = Access.ADMIN
    writers: Access = Access.ADMIN

    def access(self, verb: str, subresource: str = "") -> Access:
        if verb == "get" and subresource in self.subresources:
            return self.subresources[subresource].access
        return self.readers if verb in _READ else self.writers

    def handler(self, verb: str, subresource: str = "") -> Handler | None:
        if not subresource:
            return self.verbs.get(verb)
        found = self.subresources.get(subresource)
        return found.handler if found and verb == "get" else None


_READ: dict[str, Handler] = {"get": reads.get, "list": reads.list_objects, "watch": watches.watch}
_EDIT: dict[str, Handler] = _READ | {"update": writes.update, "patch": writes.patch}
_OWN: dict[str, Handler] = _EDIT | {"create": writes.create, "delete": deletes.delete}
_ALL: dict[str, Handler] = _OWN | {"deletecollection": deletes.delete_selected}
_STATUS = {"status": Endpoint(reads.get)}
_HUBS_STATUS = "the hub writes the status, so change the object itself"

_CONFIGURATION = [resource for resource in KEPT if resource.group == resources.KUEUE_GROUP]
_KUEUE = [
    *(Route(View(resource), _ALL, _STATUS, _HUBS_STATUS) for resource in _CONFIGURATION),
    Route(Workloads(BATCH_JOB), _EDIT, _STATUS, "it is a view of a job, so act on the job"),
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
        {"log": Endpoint(pods.log)},
        "submit a Job to run a pod; to reach or change one, use your own context for its CLUSTER",
    ),
    Route(View(resources.JOB, fields=("status.successful",)), _ALL, _STATUS, _HUBS_STATUS),
    # In discovery with no verbs, or kubectl would blame a missing CRD and never ask.
    Route(
        View(Resource("batch", "v1", "CronJob", "cronjobs", True, ("cj",))),
        {},
        way_round="run it on a cluster, with a pod that submits a Job to the hub",
    ),
    Route(View(resources.PRIORITY_CLASS), _ALL),
    *_KUEUE,  # the first version of a group is the preferred one
    *(Route(V1beta1(r.view), r.verbs, r.subresources, r.way_round) for r in _KUEUE),
    Route(
        View(JOB_REPORTS, resources.JOB),
        {},
        {
            "explain": Endpoint(reads.report(Leader.explain)),
            "trace": Endpoint(reads.report(Leader.trace)),
        },
        "read a job's explain or trace; the job itself is in batch/v1",
    ),
    Route(
        View(FLEET_REPORTS),
        _READ | {"patch": writes.patch},
        overview.REPORTS,
        "there is always one, named default; patch its spec, or read its tree or top",
    ),
]

ROUTES = {(r.view.resource.api_version, r.view.resource.plural): r for r in _TABLE}
