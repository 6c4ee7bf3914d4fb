"""The dispatcher's requests, as calls to a worker's Kubernetes API."""

from contextlib import suppress

from multikueue.dispatch import actions
from multikueue.dispatch.actions import Reply, Request
from multikueue.dispatch.attempts.remains import remains_of
from multikueue.dispatch.remote import copies, pods, tickets
from multikueue.hub.workers import pod_group_calls
from multikueue.kube.client import KubeClient
from multikueue.model import labels
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.objects import Object, dig
from multikueue.model.pods.references import contents_of, digest_of
from multikueue.model.resources import CONFIG_MAP, EVENT, POD, WORKLOAD

_STRICT = {"fieldValidation": "Strict"}
_UNCHECKED = {"fieldValidation": "Ignore"}  # cheaper, for what has none of a user's fields


async def call(client: KubeClient, request: Request, original: Object | None) -> Reply:
    """`original` is the hub's own object, for a request that makes something from it."""
    namespace, name = request.key
    match request:
        case actions.Prepare(kind=kind, plan=plan) if original:
            copy = copies.held_copy(kind, original, plan)
            if kind is POD_GROUP:
                return Reply(await pod_group_calls.create(client, copy, plan.queue, _STRICT))
            return Reply(await client.create(kind.resource.path(namespace), copy, _STRICT))
        case actions.Enter(kind=kind, plan=entry) if original:
            path, dry_run = kind.resource.path(namespace), _STRICT | {"dryRun": "All"}
            trial = await client.create(path, tickets.trial_copy(kind, original, entry), dry_run)
            await client.create(WORKLOAD.path(namespace), tickets.ticket_for(kind, trial, entry))
            return Reply()
        case actions.DeleteTicket(uid=uid):
            await client.delete(WORKLOAD.path(namespace, name), uid=uid)
            return Reply()
        case actions.ReadConfigMap():
            found = await client.get(CONFIG_MAP.path(namespace, name))
            return _digested(found, digest_of(found))
        case actions.WriteConfigMap() if original:
            return _digested(await _write_config_map(client, request, original), request.digest)
        case actions.DeleteConfigMap(uid=uid, version=version):
            await client.delete(CONFIG_MAP.path(namespace, name), uid=uid, version=version)
            return Reply()
        case actions.AboutCopy():
            return await _call_about_copy(client, request)
    raise AssertionError(request)


async def _write_config_map(
    client: KubeClient, request: actions.WriteConfigMap, original: Object
) -> Object:
    """Never as immutable, since the original may be deleted and made anew."""
    namespace, name = request.key
    copy = CONFIG_MAP.manifest(name, namespace, **contents_of(original))
    copy["metadata"]["labels"] = {labels.HUB_ID: request.hub_id}
    if request.replaces is None:
        return await client.create(CONFIG_MAP.path(namespace), copy)
    uid, version = request.replaces
    # The annotation gives it a new version even if its data is the same.
    fence = {"uid": uid, "resourceVersion": version, "annotations": {labels.FENCE: version}}
    copy["metadata"] |= fence
    return await client.replace(CONFIG_MAP.path(namespace, name), copy)


def _digested(config_map: Object, digest: str) -> Reply:
    meta = config_map["metadata"]
    return Reply(config_map=actions.Digested(meta["uid"], meta["resourceVersion"], digest))


async def _call_about_copy(client: KubeClient, request: actions.AboutCopy) -> Reply:
    namespace, uid, path = request.key[0], request.uid, request.kind.resource.path(*request.key)
    match request:
        case actions.Start() if request.kind is POD_GROUP:
            return Reply(await pod_group_calls.start(client, request))
        case actions.Delete() if request.kind is POD_GROUP:
            return Reply(await pod_group_calls.delete(client, request))
        case actions.KeepEnded():
            await pod_group_calls.keep_ended(client, request)
            return Reply()
        case actions.ReleaseEnded():
            await pod_group_calls.release_ended(client, request)
            return Reply()
        case actions.Start(queue=queue, ticket=ticket, release=release):
            patch = copies.start_patch(uid, queue, ticket) | (release or {})
            return Reply(await client.patch(path, patch, _UNCHECKED))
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
        case actions.Examine(selector=selector, has_failed=has_failed):
            listed = await client.get(POD.path(namespace), {"labelSelector": selector})
            remains = remains_of(listed["items"] or (), has_failed=has_failed)
            return Reply(remains=remains, pods_version=dig(listed, "metadata", "resourceVersion"))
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
