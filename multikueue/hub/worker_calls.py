"""The dispatcher's requests, as calls to a worker's Kubernetes API."""

from contextlib import suppress

from multikueue.dispatch import actions, copies, pods, tickets
from multikueue.dispatch.actions import Reply, Request
from multikueue.hub import pod_group_calls
from multikueue.kube.client import KubeClient
from multikueue.model.errors import ApiError, Problem
from multikueue.model.frameworks.pod_group import POD_GROUP
from multikueue.model.objects import Object
from multikueue.model.resources import EVENT, POD, WORKLOAD

_STRICT = {"fieldValidation": "Strict"}


async def call(client: KubeClient, request: Request, job: Object | None) -> Reply:
    """`job` is the hub's manifest, which only a `Creation` needs."""
    namespace, name = request.key
    match request:
        case actions.Prepare(kind=kind, plan=plan) if job:
            copy = copies.held_copy(kind, job, plan)
            if kind is POD_GROUP:
                return Reply(await pod_group_calls.create(client, copy, plan.queue, _STRICT))
            return Reply(await client.create(kind.resource.path(namespace), copy, _STRICT))
        case actions.Enter(kind=kind, plan=entry) if job:
            path, dry_run = kind.resource.path(namespace), _STRICT | {"dryRun": "All"}
            trial = await client.create(path, tickets.trial_copy(kind, job, entry), dry_run)
            await client.create(WORKLOAD.path(namespace), tickets.ticket_for(kind, trial, entry))
            return Reply()
        case actions.DeleteTicket(uid=uid):
            await client.delete(WORKLOAD.path(namespace, name), uid=uid)
            return Reply()
        case actions.AboutCopy():
            return await _call_about_copy(client, request)
    raise AssertionError(request)


async def _call_about_copy(client: KubeClient, request: actions.AboutCopy) -> Reply:
    namespace, uid, path = request.key[0], request.uid, request.kind.resource.path(*request.key)
    match request:
        case actions.Start() if request.kind is POD_GROUP:
            return Reply(await pod_group_calls.start(client, request))
        case actions.Delete() if request.kind is POD_GROUP:
            return Reply(await pod_group_calls.delete(client, request))
        case actions.Start(queue=queue, ticket=ticket, release=release):
            patch = copies.start_patch(uid, queue, ticket) | (release or {})
            return Reply(await client.patch(path, patch))
        case actions.Deactivate(workload=workload, workload_uid=workload_uid):
            patch = {"metadata": {"uid": workload_uid}, "spec": {"active": False}}
            await client.patch(WORKLOAD.path(namespace, workload), patch)
            return Reply()
        case actions.Inspect():
            live = sum(map(pods.is_live, await _pods_of(client, request)))
            # Read last, so that it shows the result of any pod that was seen to have ended.
            found = await _find_copy(client, request)
            return Reply(found if found and found["metadata"]["uid"] == uid else None, live)
        case actions.Diagnose():
            its_pods, events = await _pods_of(client, request), []
            if not its_pods:
                query = {"fieldSelector": f"involvedObject.uid={uid},reason=FailedCreate"}
                with suppress(ApiError):  # the hub's role may leave events out
                    events = await client.items(EVENT.path(namespace), query)
            return Reply(holdup=pods.holdup_of(its_pods, events))
        case actions.Delete(version=version, pods_first=pods_first):
            await client.delete(path, uid=uid, version=version, foreground=pods_first)
            return Reply()
    raise AssertionError(request)


async def _find_copy(client: KubeClient, request: actions.AboutCopy) -> Object | None:
    if request.kind is POD_GROUP:
        return await pod_group_calls.find(client, request)
    resource = request.kind.resource
    try:
        return await client.get(resource.path(*request.key))
    except ApiError as error:
        if error.code != 404:
            raise
        if error.details.get("name") == request.key[1]:
            return None
    # The copy may still be there, under another version of its kind.
    raise Problem(f"it no longer serves {resource.api_version} {resource.kind}")


async def _pods_of(client: KubeClient, request: actions.AboutPods) -> list[Object]:
    return await client.items(POD.path(request.key[0]), {"labelSelector": request.selector})
