"""Create, update and patch.

Each reads the latest state and stages its change with no `await` between, and answers, even with
a refusal, only once all that it saw is committed.
"""

import random
from collections.abc import Callable

import msgspec
from aiohttp import web

from multikueue.hub.api.rules import kinds, metadata, submitters, workloads
from multikueue.hub.api.serving import bodies, rate_limits, statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.verbs import patches
from multikueue.hub.api.views.objects import Row
from multikueue.hub.objects.creation import as_created
from multikueue.model.objects import Object, key_of
from multikueue.model.resources import NAMESPACE, WORKLOAD

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"  # as Kubernetes: they spell no words
_RANDOM_LETTERS = 5
_LONGEST_PREFIX = 63 - _RANDOM_LETTERS
_MODIFIED = (
    "the object has been modified; please apply your changes to the latest version and try again"
)


async def create(call: Call) -> web.Response:
    obj = await bodies.read_object(call)
    try:
        return call.respond(store(call, None, new_object(call, obj)), 201)
    finally:
        await call.leader.database.commits.barrier()


async def update(call: Call) -> web.Response:
    obj = await bodies.read_object(call)
    return await _change(call, lambda _: obj)


async def patch(call: Call) -> web.Response:
    return await _change(call, await patches.read_patch(call.request))


def is_dry_run(call: Call, asked: list[str] | None = None) -> bool:
    values = {*call.request.query.getall("dryRun", ()), *(asked or ())}
    if values - {"All"}:
        raise statuses.bad_request("the only value of dryRun is All")
    call.is_dry_run = bool(values)
    return call.is_dry_run


def check_preconditions(call: Call, stored: Object, uid: str | None, version: str | None) -> None:
    if uid and uid != stored["metadata"]["uid"]:
        if metadata.is_applied(call):
            return  # printed by another cluster, so its version means nothing here either
        why = f"Precondition failed: its UID is {stored['metadata']['uid']}"
        way_round = "to overwrite it, remove metadata.uid and resourceVersion"
        raise statuses.conflict(call.resource, call.name, f"{why}; {way_round}")
    if version and version != stored["metadata"]["resourceVersion"]:
        raise statuses.conflict(call.resource, call.name, _MODIFIED)


def new_object(call: Call, obj: Object) -> Object:
    """As it is to be stored, under a name that is free."""
    database, resource = call.leader.database, call.view.source
    given = metadata.read(call, obj)
    call.name = given.name or (given.generate_name and _free_name(call, given.generate_name))
    if resource.namespaced and not database.latest(NAMESPACE, ("", call.namespace)):
        raise statuses.not_found(NAMESPACE, call.namespace)
    created = as_created({"metadata": metadata.build(call, given)})
    obj = kinds.to_store(call, obj, created["metadata"], None)
    if database.latest(resource, key_of(obj)):
        raise statuses.already_exists(call.resource, call.name)
    return obj


def random_name(prefix: str) -> str:
    return prefix[:_LONGEST_PREFIX] + "".join(random.choices(_NAME_LETTERS, k=_RANDOM_LETTERS))


def _free_name(call: Call, prefix: str) -> str:
    while True:
        name = random_name(prefix)
        if not call.leader.database.latest(call.view.source, (call.namespace, name)):
            return name


async def _change(call: Call, edit: Callable[[Object], Object]) -> web.Response:
    try:
        call.leader.amendments.fold((call.namespace, call.name))  # if it is a pod group
        row = call.find(staged=True)
        return call.respond(_update(call, row, edit(row.shown.object())))
    finally:
        await call.leader.database.commits.barrier()


def _update(call: Call, row: Row, obj: Object) -> bytes:
    bodies.check_size(obj)  # before any work that grows with it
    given = metadata.read(call, obj)
    if given.name != call.name:
        raise statuses.bad_request(f"the object's name is not the one in the URL, {call.name}")
    check_preconditions(call, row.shown.object(), given.uid, given.resource_version)
    if call.resource.kind == WORKLOAD.kind:
        return _steer(call, row, obj)
    old = row.source.object()
    owned = {name: value for name, value in old["metadata"].items() if name in metadata.HUB_OWNED}
    new = kinds.to_store(call, obj, metadata.build(call, given) | owned, old)
    if new == old:
        return row.shown.body
    if new | {"metadata": None} != old | {"metadata": None}:
        new["metadata"]["generation"] = owned.get("generation", 0) + 1
    return store(call, old, new)


def store(call: Call, old: Object | None, new: Object) -> bytes:
    leader, resource, size = call.leader, call.view.source, bodies.check_size(new)
    ask = leader.check(resource, old, new)
    if is_dry_run(call):
        return msgspec.json.encode(call.view.from_stored(new))
    rate_limits.count_stored(call.request, size)
    entry = leader.put(resource, new, call.request.headers.get("traceparent"), ask)
    return call.view.show(leader, entry)[0].body


def _steer(call: Call, row: Row, obj: Object) -> bytes:
    workload = row.shown.object()
    was, wanted = workloads.steering(workload), workloads.read_change(workload, obj)
    submitters.check_priority(call, row.source.object(), was.priority, wanted.priority)
    if is_dry_run(call) or wanted == was:
        workload["spec"] |= wanted._asdict()
        return msgspec.json.encode(workload)
    rate_limits.count_stored(call.request, len(row.source.body))
    job = call.leader.steer(row.source, active=wanted.active, priority=wanted.priority)
    return call.view.show(call.leader, job)[0].body
