"""The dispatcher's requests, as calls to a worker's Kubernetes API."""

from multikueue.dispatch import copies
from multikueue.dispatch.actions import Deactivate, Delete, Inspect, Prepare, Reply, Request, Start
from multikueue.kube.client import KubeClient
from multikueue.model.objects import Object
from multikueue.model.resources import POD, WORKLOAD


async def call(client: KubeClient, request: Request, job: Object | None) -> Reply:
    """`job` is the hub's manifest, which only `Prepare` needs."""
    namespace, name = request.key
    resource = request.kind.resource
    path = resource.path(namespace, name)
    match request:
        case Prepare(plan=plan) if job:
            copy = copies.held_copy(request.kind, job, plan)
            strict = {"fieldValidation": "Strict"}
            return Reply(await client.create(resource.path(namespace), copy, strict))
        case Start(uid=uid, queue=queue):
            return Reply(await client.patch(path, copies.start_patch(uid, queue)))
        case Deactivate(workload=workload, workload_uid=uid):
            patch = {"metadata": {"uid": uid}, "spec": {"active": False}}
            await client.patch(WORKLOAD.path(namespace, workload), patch)
            return Reply()
        case Inspect(uid=uid):
            query = {"labelSelector": copies.pod_selector(request.kind, uid)}
            live = sum(map(copies.is_live, await client.items(POD.path(namespace), query)))
            # Read last, so that it shows the result of any pod that was seen to have ended.
            found = await client.find(path)
            return Reply(found if found and found["metadata"]["uid"] == uid else None, live)
        case Delete(uid=uid, version=version):
            await client.delete(path, uid=uid, version=version)
            return Reply()
    raise AssertionError(request)
