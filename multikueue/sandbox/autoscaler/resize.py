"""One ProvisioningRequest, from its creation until its nodes are gone.

Each step follows from the request's conditions, so a restarted sandbox carries on with it.
"""

import asyncio
import math
import time
from contextlib import suppress

from multikueue.kube.client import KubeClient
from multikueue.model.conditions import (
    condition,
    conditions_of,
    find_condition,
    is_true,
    with_condition,
)
from multikueue.model.errors import ApiError, FieldError, Problem
from multikueue.model.objects import (
    Object,
    annotations_of,
    is_newer,
    key_of,
    parse_time,
    version_of,
)
from multikueue.model.resources import NAMESPACE, POD_TEMPLATE, PROVISIONING_REQUEST
from multikueue.sandbox.autoscaler import machines
from multikueue.sandbox.autoscaler.cloud import Cloud, cloud_of
from multikueue.sandbox.autoscaler.node_group import NodeGroup
from multikueue.sandbox.nodes.kubelet import Kubelet

_LOOK_AGAIN_SECONDS = 0.25


class Resize:
    def __init__(self, client: KubeClient, kubelet: Kubelet, request: Object) -> None:
        self._client = client
        self._request = request
        self._is_deleted = False
        self._group = NodeGroup(client, kubelet, machines.resize_request_of(request))
        self._news = asyncio.Event()
        self._times: dict[str, float] = {}  # stored ones are whole seconds

    def update(self, request: Object | None) -> None:
        if request is None:
            self._is_deleted = True
        elif is_newer(request, self._request):
            self._request = request
        self.wake()

    def wake(self) -> None:
        self._news.set()

    async def run(self) -> None:
        while True:
            self._news.clear()
            try:
                due = await self._step()
            except Problem:  # an outage, or a write that lost a race
                due = time.time() + _LOOK_AGAIN_SECONDS
            if due is None:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), min(due - time.time(), 3600))

    async def _step(self) -> float | None:
        """Returns when to take the next one, unless this was the last."""
        try:
            if not is_true(self._request, "Failed"):
                cloud = await self._cloud()
                if is_true(self._request, "Provisioned"):
                    return await self._keep_nodes(cloud)
                if not self._is_deleted:
                    return await self._provide(cloud)
        except (FieldError, ApiError) as error:
            if isinstance(error, ApiError) and error.code != 422:
                raise
            if not self._is_deleted:
                return await self._set("Failed", "InvalidRequest", str(error))
        await self._group.remove()
        return None

    async def _provide(self, cloud: Cloud) -> float:
        request = self._request
        machines.check_request(request)
        if not is_true(request, "Accepted"):
            waiting = "Waiting for simulated capacity"
            pending = condition("Provisioned", False, "ResourcePoolExhausted", waiting, time.time())
            return await self._set("Accepted", "SuccessfullyQueued", "It is in line", pending)
        patience = machines.patience_seconds_of(request)
        if (due := self._since("Accepted") + min(cloud.delay_seconds, patience)) > time.time():
            return due
        if not cloud.in_stock or patience < cloud.delay_seconds:
            return await self._set(
                "Failed", "OutOfResources", "The simulated cloud is out of stock"
            )
        await self._group.create(machines.pools_for(request, await self._templates()))
        return await self._set("Provisioned", "Provisioned", "The simulated nodes are ready")

    async def _keep_nodes(self, cloud: Cloud) -> float | None:
        await self._group.resume()
        request, now = self._request, time.time()
        since = self._since("Provisioned")
        end = since + min(cloud.node_seconds, machines.run_seconds_of(request))
        is_revoked = is_true(request, "CapacityRevoked")
        if self._is_deleted or is_revoked:
            last = (self._since("CapacityRevoked") if is_revoked else end) + cloud.notice_seconds
            if now < last and await self._group.is_in_use():
                return min(last, now + _LOOK_AGAIN_SECONDS)
            await self._group.remove()
            return None
        if now >= end:
            return await self._set("CapacityRevoked", "CapacityRevoked", "Its nodes have expired")
        if is_true(request, "BookingExpired"):
            return end
        if now < since + cloud.booking_seconds:
            return min(end, since + cloud.booking_seconds)
        if not await self._group.is_in_use():
            await self._group.remove()
        return await self._set("BookingExpired", "BookingExpired", "Its booking has expired")

    async def _cloud(self) -> Cloud:
        """Read afresh, since the watch of namespaces may be behind that of requests."""
        namespace = await self._client.find(NAMESPACE.path(name=key_of(self._request)[0])) or {}
        return cloud_of(annotations_of(namespace) | annotations_of(self._request))

    async def _templates(self) -> list[Object]:
        templates = []
        for pods in self._request["spec"]["podSets"]:
            namespace, name = key_of(self._request)[0], pods["podTemplateRef"]["name"]
            if (template := await self._client.find(POD_TEMPLATE.path(namespace, name))) is None:
                raise FieldError("spec.podSets", f"PodTemplate {name} does not exist")
            templates.append(template)
        return templates

    def _since(self, kind: str) -> float:
        found = find_condition(self._request, kind)
        return self._times.get(kind, parse_time(found["lastTransitionTime"]) if found else math.inf)

    async def _set(self, kind: str, reason: str, message: str, *others: Object) -> float:
        """The next step is due at once."""
        request, now = self._request, time.time()
        conditions = conditions_of(request)
        for each in (condition(kind, True, reason, message, now), *others):
            conditions = with_condition(conditions, each)
        details = {"ResizeRequestName": machines.resize_request_of(request)}
        change = {
            "metadata": {"resourceVersion": version_of(request)},
            "status": {"conditions": conditions, "provisioningClassDetails": details},
        }
        self._times[kind] = now
        path = PROVISIONING_REQUEST.path(*key_of(request), "status")
        self.update(await self._client.patch(path, change))
        return now
