"""Delete, by name and by selector. An object goes at once: the hub has no finalizers."""

import math
from collections.abc import AsyncIterator

import msgspec
from aiohttp import web

from multikueue.hub.api.serving import bodies, statuses
from multikueue.hub.api.serving.calls import Call, is_set
from multikueue.hub.api.verbs.selection import Selection, scan
from multikueue.hub.api.verbs.writes import check_preconditions, is_dry_run
from multikueue.hub.leadership.leader import Leader
from multikueue.model.decoding import decode
from multikueue.model.errors import ApiError, FieldError
from multikueue.model.objects import Object
from multikueue.model.resources import KUEUE_NAMESPACE, NAMESPACE, Resource
from multikueue.store.collection import Entry

_PERMANENT_NAMESPACES = ("default", KUEUE_NAMESPACE)
_DELETES_AT_ONCE = 120  # one commit


class _Preconditions(msgspec.Struct, frozen=True, rename="camel"):
    uid: str | None = None
    resource_version: str | None = None


class _Options(msgspec.Struct, rename="camel"):
    preconditions: _Preconditions = _Preconditions()
    dry_run: list[str] | None = None
    propagation_policy: str = ""
    orphan_dependents: bool = False


async def delete(call: Call) -> web.Response:
    leader, resource, options = call.leader, call.view.source, await read_options(call)
    try:
        obj = _deletable(call, options)
        if not is_dry_run(call, options.dry_run):
            if resource is NAMESPACE:
                await _empty_namespace(call, options)
            leader.delete(resource, (call.namespace, call.name))
    finally:
        await leader.database.commits.barrier()
    return success(
        call, statuses.details(call.resource, call.name) | {"uid": obj["metadata"]["uid"]}
    )


async def delete_selected(call: Call) -> web.Response:
    leader, selection, options = call.leader, Selection(call), await read_options(call)
    dry_run, sources = is_dry_run(call, options.dry_run), selection.sources(leader.database.version)
    try:
        selected = (each async for each in sources if selection.rows(each))
        async for entry in _each_latest(leader, call.view.source, selected):
            if selection.rows(entry):  # it may have been edited since
                leader.check(call.view.source, entry.object(), None)
                if not dry_run:
                    leader.delete(call.view.source, entry.key)
    finally:
        await leader.database.commits.barrier()
    return success(call, {})


async def read_options(call: Call) -> _Options:
    request = call.request
    options = decode(await bodies.read_object(call) if request.body_exists else {}, _Options)
    policy = options.propagation_policy or request.query.get("propagationPolicy")
    orphans = policy == "Orphan" or options.orphan_dependents or is_set(request, "orphanDependents")
    if orphans and call.resource in call.leader.kinds:
        raise FieldError("propagationPolicy", "a job's pods always go with it: leave Orphan out")
    return options


def _deletable(call: Call, options: _Options) -> Object:
    obj = call.find(staged=True).source.object()
    if call.resource is NAMESPACE and call.name in _PERMANENT_NAMESPACES:
        message = f'namespaces "{call.name}" is forbidden: this namespace may not be deleted'
        raise ApiError(403, "Forbidden", message, statuses.details(NAMESPACE, call.name))
    wanted = options.preconditions
    check_preconditions(call, obj, wanted.uid, wanted.resource_version)
    call.leader.check(call.view.source, obj, None)
    return obj


async def _empty_namespace(call: Call, options: _Options) -> None:
    leader, database = call.leader, call.leader.database
    contents = [resource for resource in database.committed if resource.namespaced]
    removed = math.inf
    while removed > _DELETES_AT_ONCE:  # a long pass gives many more the time to arrive
        removed = 0
        for resource in contents:
            sources = scan(leader, [resource], database.version, call.name)
            async for entry in _each_latest(leader, resource, sources):
                _remove(leader, resource, entry)
                removed += 1
        await database.commits.barrier()
    # What arrived meanwhile goes in one step with the namespace, so that nothing is left in it.
    _deletable(call, options)
    for resource in contents:
        for entry in database.all_latest(resource, call.name):
            _remove(leader, resource, entry)


def _remove(leader: Leader, resource: Resource, entry: Entry) -> None:
    leader.check(resource, entry.object(), None)
    leader.delete(resource, entry.key)


async def _each_latest(
    leader: Leader, resource: Resource, sources: AsyncIterator[Entry]
) -> AsyncIterator[Entry]:
    """Those that are still there, as they now are, at a pace that commits can keep up with."""
    keys = [source.key async for source in sources]  # first, since deleting expires the version
    for count, key in enumerate(keys, 1):
        if entry := leader.database.latest(resource, key):
            yield entry
        if count % _DELETES_AT_ONCE == 0:
            await leader.database.commits.barrier()


def success(call: Call, details: Object) -> web.Response:
    status = {"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success"}
    return call.respond(msgspec.json.encode(status | {"details": details}))
