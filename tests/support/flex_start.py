"""Flex-start on a sandbox worker, set up and steered through the worker's API alone."""

from multikueue.model.conditions import is_true
from multikueue.model.kueue.provisioning import CONTROLLER
from multikueue.model.objects import key_of
from multikueue.model.resources import (
    ADMISSION_CHECK,
    NAMESPACE,
    NODE,
    POD_TEMPLATE,
    PROVISIONING_CONFIG,
    PROVISIONING_REQUEST,
    RESOURCE_FLAVOR,
)
from multikueue.sandbox.autoscaler import cloud
from multikueue.sandbox.autoscaler.machines import QUEUED, RESIZE_REQUEST, resize_request_of
from multikueue.sandbox.manifests import create_missing
from tests.support.waiting import until

HELD = "infinity"
_ANNOTATIONS = {
    "delay": cloud.DELAY_SECONDS,
    "stock": cloud.STOCK,
    "booking": cloud.BOOKING_SECONDS,
    "lifetime": cloud.NODE_SECONDS,
    "notice": cloud.NOTICE_SECONDS,
}


def check_objects(name, **config):
    """An AdmissionCheck and its config, as GKE's. `config` goes over the config's spec."""
    pinned = {"key": RESIZE_REQUEST, "valueFromProvisioningClassDetail": "ResizeRequestName"}
    spec = {"provisioningClassName": QUEUED, "podSetUpdates": {"nodeSelector": [pinned]}} | config
    reference = {"apiGroup": PROVISIONING_CONFIG.group, "kind": PROVISIONING_CONFIG.kind}
    check = {"controllerName": CONTROLLER, "parameters": reference | {"name": name}}
    return [_object(PROVISIONING_CONFIG, name, spec), _object(ADMISSION_CHECK, name, check)]


async def add_flex_start(client, name, node_labels=None, **config):
    """A flavor with its check, both of this name. Returns what a ClusterQueue's spec needs."""
    flavor = {
        "nodeLabels": {"cloud.google.com/gke-flex-start": "true"} | (node_labels or {}),
        "tolerations": [{"key": "cloud.google.com/gke-queued", "operator": "Exists"}],
    }
    objects = [_object(RESOURCE_FLAVOR, name, flavor), *check_objects(name, **config)]
    await create_missing(client, objects)
    return {"admissionChecksStrategy": {"admissionChecks": [{"name": name, "onFlavors": [name]}]}}


class Cloud:
    """The simulated cloud, as one namespace of one worker sees it."""

    def __init__(self, client, namespace):
        self._client = client
        self._namespace = namespace

    async def steer(self, request=None, **constraints):
        """All its requests, present and to come, or only this one."""
        notes = {_ANNOTATIONS[name]: str(value) for name, value in constraints.items()}
        path = NAMESPACE.path(name=self._namespace)
        if request:
            path = PROVISIONING_REQUEST.path(*key_of(request))
        await self._client.patch(path, {"metadata": {"annotations": notes}})

    async def ask(self, **spec):
        """With no Workload: for one node, unless `spec` says otherwise."""
        pod = {"spec": {"containers": [{"name": "main", "image": "trainer"}]}}
        template = {"metadata": {"name": "direct"}, "template": pod}
        await self._client.create(POD_TEMPLATE.path(self._namespace), template)
        pod_sets = [{"podTemplateRef": {"name": "direct"}, "count": 1}]
        spec = {"provisioningClassName": QUEUED, "podSets": pod_sets} | spec
        request = _object(PROVISIONING_REQUEST, "direct", spec)
        return await self._client.create(PROVISIONING_REQUEST.path(self._namespace), request)

    async def requests(self):
        return await self._client.items(PROVISIONING_REQUEST.path(self._namespace))

    async def request(self, condition="Accepted"):
        """Waits for one that has the condition."""

        async def found():
            return next((each for each in await self.requests() if is_true(each, condition)), None)

        return await until(found)

    async def nodes(self, request):
        query = {"labelSelector": f"{RESIZE_REQUEST}={resize_request_of(request)}"}
        return await self._client.items(NODE.path(), query)

    async def until_cancelled(self, request):
        """The request is gone, and so are its nodes."""

        async def gone():
            uids = [each["metadata"]["uid"] for each in await self.requests()]
            return request["metadata"]["uid"] not in uids and not await self.nodes(request)

        await until(gone)


def _object(resource, name, spec):
    head = {"apiVersion": resource.api_version, "kind": resource.kind}
    return head | {"metadata": {"name": name}, "spec": spec}
