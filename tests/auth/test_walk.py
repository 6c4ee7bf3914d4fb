"""Every route, verb and path, as every role. One that is not in `EXPECTED` must be for admins."""

import asyncio
import json
from dataclasses import replace
from typing import NamedTuple

import pytest

from multikueue.hub.api.identity.reviews import CAN_I
from multikueue.hub.api.paths import PATHS
from multikueue.hub.api.routes import routes_for
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import key_of
from tests.api.http import MERGE
from tests.auth.scene import OURS, SECRET_VALUE, THEIRS, WORKER

ROUTES = routes_for(KINDS)
READS = ("get", "list", "watch")
METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH"}
METHODS |= dict.fromkeys(READS, "GET") | dict.fromkeys(("delete", "deletecollection"), "DELETE")
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}

_JOBS = [resource.plural for resource in KINDS]
_LIKE_JOB_SET = [each for each in KINDS if each.kind not in ("Job", "JobSet", "PodGroup")]
EXPECTED = {
    "its team writes": {*_JOBS, "pods", "workloads", "configmaps"},
    "its team reads": {
        *(*_JOBS, *(f"{each}/status" for each in _JOBS), "jobsummaries"),
        *("jobs/explain", "jobs/trace", "workloads", "workloads/status"),
        *("localqueues", "localqueues/status", "configmaps", "namespaces"),
        *("events", "pods", "pods/log"),
    },
    "members read": {
        *("fleets", "fleets/tree", "fleets/top", "fleets/latency", "fleets/jobs", "/metrics"),
        *("resourceflavors", "topologies", "workloadpriorityclasses", "priorityclasses"),
        *("resourceflavors/status", "topologies/status", "workloadpriorityclasses/status"),
    },
    "fleet viewers read": {
        *("clusterqueues", "cohorts", "admissionchecks", "multikueueconfigs"),
        *("clusterqueues/status", "cohorts/status", "admissionchecks/status"),
        *("multikueueconfigs/status", "fleets/evacuation", "fleets/differences"),
    },
    "signed in": {"selfsubjectreviews", "selfsubjectaccessreviews", "selfsubjectrulesreviews"},
    "anyone": {
        *("/healthz", "/livez", "/readyz", "/readyz/leader"),
        *("/", "/dashboard", "/dashboard/*"),
    },
}
WHO = {
    "no token": None,
    "no role": (None, None),
    "viewer": ("viewer", OURS),
    "submitter": ("submitter", OURS),
    "viewer of all": ("viewer", "*"),
    "submitter of all": ("submitter", "*"),
    "admin": ("admin", "*"),
}


def is_expected(who, what, verb, namespace):
    if what in EXPECTED["anyone"] or who is None:
        return what in EXPECTED["anyone"]
    role, scope = who
    if role == "admin" or what in EXPECTED["signed in"]:
        return True
    if verb not in READS:
        return (
            role == "submitter"
            and scope in ("*", namespace)
            and what in EXPECTED["its team writes"]
        )
    if what in EXPECTED["its team reads"]:
        return bool(role) and (scope in ("*", namespace) or (not namespace and verb != "get"))
    if what in EXPECTED["members read"]:
        return bool(role)
    return scope == "*" and what in EXPECTED["fleet viewers read"]


async def initial_events(caller, path, headers):
    query = dict.fromkeys(("watch", "sendInitialEvents", "allowWatchBookmarks"), "true")
    text = ""
    async with caller.session.get(path, params=query, headers=headers) as answer:
        async for line in answer.content:
            if line.startswith(b'{"type":"BOOKMARK"'):
                break
            text += line.decode()
    return answer.status, text


class Step(NamedTuple):
    resource: object
    verb: str
    subresource: str
    namespace: str
    name: str

    @property
    def what(self):
        return f"{self.resource.plural}/{self.subresource}".rstrip("/")

    @property
    def team(self):
        return self.name if self.resource.plural == "namespaces" else self.namespace

    async def take(self, caller, *, dry, headers=None):
        query = {"dryRun": "All"} if dry and self.verb not in READS else {}
        query |= {"cluster": WORKER} if self.subresource == "evacuation" else {}
        path = self.resource.path(self.namespace, self.name, self.subresource)
        if self.verb == "watch":
            return await initial_events(caller, path, headers)
        has_body = self.verb in ("create", "update", "patch")
        body = {"metadata": {"name": self.name or "new"}} if has_body else None
        media = MERGE if self.verb == "patch" else "application/json"
        answer = await caller(METHODS[self.verb], path, body, media, headers=headers, **query)
        return answer.code, json.dumps(answer.body)

    async def can(self, caller):
        asked = {"group": self.resource.group, "resource": self.resource.plural}
        asked |= {name: getattr(self, name) for name in self._fields[1:]}
        answer = await caller("POST", CAN_I.path(), {"spec": {"resourceAttributes": asked}})
        return answer.code == 201 and answer.body["status"]["allowed"]


@pytest.fixture(scope="module")
async def steps(scene, replicas):
    """Each verb on each collection, and on one object of each team."""
    client, found = (await replicas.leader()).client, []
    for route in ROUTES.values():
        if (resource := route.view.resource) in _LIKE_JOB_SET:
            continue
        listed = resource if "list" in route.verbs else route.view.source
        has_objects = "list" in route.verbs or route.subresources
        keys = list(map(key_of, await client.items(listed.path()))) if has_objects else []
        ours, theirs = ([k for k in keys if team in "".join(k)][:1] for team in (OURS, THEIRS))
        objects = ours + theirs or keys[:1] or [(OURS if resource.namespaced else "", "absent")]
        scopes = (OURS, THEIRS) if resource.namespaced else ("",)
        for verb, subresource in route.served():
            if verb in ("list", "watch"):
                targets = [(each, "") for each in {"", *scopes}]
            elif verb in ("create", "deletecollection"):
                targets = [(each, "") for each in scopes]
            else:
                targets = objects
            found += [Step(resource, verb, subresource, *target) for target in targets]
    return found


async def caller_for(who, callers, issuer):
    if who is None or who[0] is None:
        return callers.bearing(issuer.token() if who else "")
    return await callers.new(*who)


async def test_each_role_gets_what_is_expected_and_nothing_of_another_team(steps, callers, issuer):
    told_of_them = {name: {} for name in WHO}

    async def walk(name, caller, step):
        allowed = is_expected(WHO[name], step.what, step.verb, step.team)
        for headers in (None, TABLE) if allowed and step.verb in READS else (None,):
            code, text = await step.take(caller, dry=allowed, headers=headers)
            refusal = 403 if WHO[name] else 401
            assert code not in (401, 403, 500) if allowed else code == refusal, (name, step, text)
            assert SECRET_VALUE not in text or name == "admin", (name, step)
            assert not any(each.token[-30:] in text for each in callers.made if each.token)
            if THEIRS in text.replace(f"in namespace {step.namespace}:", ""):
                told_of_them[name][step.what + " watched" * (step.verb == "watch")] = text
        if step.verb not in ("watch", "update"):  # as list and patch
            assert await step.can(caller) == allowed, (name, step)

    everyone = {name: await caller_for(who, callers, issuer) for name, who in WHO.items()}
    walks = ((*each, step) for each in everyone.items() for step in steps)

    # Few at a time: on a busy machine, hundreds could keep the leader from renewing its lease.
    async def take_turns():
        for each in walks:
            await walk(*each)

    await asyncio.gather(*(take_turns() for _ in range(16)))

    for name in ("no token", "no role", "viewer", "submitter"):
        assert told_of_them[name] == {}, name
    # The search would have found them.
    assert told_of_them["viewer of all"].keys() >= {
        *("jobs watched", "workloads watched", "events watched", "namespaces watched"),
        *(
            "jobs",
            "jobsummaries",
            "jobs/explain",
            "workloads",
            "events",
            "pods",
            "localqueues",
            "configmaps",
        ),
        *("namespaces", "clusterqueues", "fleets/tree", "fleets/jobs", "fleets/evacuation"),
    }


@pytest.mark.parametrize("name", WHO)
async def test_each_role_gets_the_paths_that_are_expected(name, scene, callers, issuer):
    caller = await caller_for(WHO[name], callers, issuer)
    for path in PATHS:
        allowed = is_expected(WHO[name], path, "get", "")
        answer = await caller("GET", path.removesuffix("*"))
        assert answer.code == (200 if allowed else 403 if WHO[name] else 401), path
        sees_them = path == "/metrics" and allowed and WHO[name][1] == "*"
        assert (THEIRS in str(answer.body)) == sees_them, path
        if WHO[name]:
            asked = {"nonResourceAttributes": {"verb": "get", "path": path}}
            review = await caller("POST", CAN_I.path(), {"spec": asked})
            assert review.body["status"]["allowed"] == allowed, path


def test_the_kinds_that_are_not_walked_are_served_just_as_job_set_is():
    [walked] = (route for route in ROUTES.values() if route.view.resource.kind == "JobSet")
    for each in _LIKE_JOB_SET:
        route = ROUTES[each.api_version, each.plural]
        assert type(route.view) is type(walked.view)
        assert replace(route, view=walked.view, way_round=walked.way_round) == walked


def test_nothing_is_expected_that_is_not_served():
    served = {
        f"{route.view.resource.plural}/{subresource}".rstrip("/")
        for route in ROUTES.values()
        for _, subresource in route.served()
    }
    assert set().union(*EXPECTED.values()) <= served | PATHS.keys()
