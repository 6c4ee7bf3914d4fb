"""A simulated metrics server, to which the real API server passes `metrics.k8s.io`."""

import base64
import logging
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from multikueue.host.certificates import server_context
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.serving import serving
from multikueue.kube.client import KubeClient
from multikueue.model.errors import FieldError
from multikueue.model.hardware.colocation import NODE_METRICS, POD_METRICS
from multikueue.model.objects import Object, annotations_of, format_time, key_of, labels_of
from multikueue.model.resources import NODE, POD, Resource
from multikueue.sandbox.control_plane import ControlPlane
from multikueue.sandbox.manifests import create_if_absent
from multikueue.sandbox.nodes.usage import usage_of
from multikueue.sandbox.watching import until_all

log = logging.getLogger(__name__)

METRICS = "multikueue.dev/simulated-metrics"
"""On a node, `off` leaves it out."""

_SERVICE = Resource("", "v1", "Service", "services", True)
_API_SERVICE = Resource("apiregistration.k8s.io", "v1", "APIService", "apiservices")
_NAMESPACE, _NAME = "kube-system", "simulated-metrics"
_ROOT = f"/apis/{NODE_METRICS.api_version}"


@asynccontextmanager
async def simulated_metrics(plane: ControlPlane) -> AsyncIterator[None]:
    """Enters once the API server has found it available."""
    meter, app = _Meter(plane.client), web.Application()
    app.router.add_get(_ROOT, _discovery)
    app.router.add_get(f"{_ROOT}/nodes", meter.nodes)
    app.router.add_get(f"{_ROOT}/pods", meter.pods)
    app.router.add_get(f"{_ROOT}/namespaces/{{namespace}}/pods", meter.pods)
    keys = plane.authority.issue_server(_NAME, [f"{_NAME}.{_NAMESPACE}.svc"])
    tls = server_context(keys, client_ca=plane.authority.cert)
    async with serving(app, LOOPBACK, reserve_port(), tls) as port:
        await _register(plane, port)
        yield


async def _register(plane: ControlPlane, port: int) -> None:
    """Endpoints cannot be on loopback, but the name of an external service can."""
    client, name = plane.client, f"{NODE_METRICS.version}.{NODE_METRICS.group}"
    external = {"type": "ExternalName", "externalName": LOOPBACK}
    await create_if_absent(client, _SERVICE, _SERVICE.manifest(_NAME, _NAMESPACE, spec=external))
    spec = {
        "group": NODE_METRICS.group,
        "version": NODE_METRICS.version,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
        "service": {"namespace": _NAMESPACE, "name": _NAME, "port": port},
        "caBundle": base64.b64encode(plane.authority.pem).decode(),
    }
    if not await create_if_absent(client, _API_SERVICE, _API_SERVICE.manifest(name, spec=spec)):
        await client.patch(_API_SERVICE.path(name=name), {"spec": spec})
    await until_all(client, _API_SERVICE, [name], "Available")


async def _discovery(_: web.Request) -> web.Response:
    resources = [
        {"name": r.plural, "kind": r.kind, "namespaced": r.namespaced, "verbs": ["list"]}
        for r in (NODE_METRICS, POD_METRICS)
    ]
    listing = {"groupVersion": NODE_METRICS.api_version, "resources": resources}
    return web.json_response({"apiVersion": "v1", "kind": "APIResourceList"} | listing)


class _Meter:
    """It measures at the moment that it is asked, where a real one lags by its own interval."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client

    async def nodes(self, _: web.Request) -> web.Response:
        totals = defaultdict[str, Counter[str]](Counter)
        for pod, usage in await self._running(""):
            totals[pod["spec"]["nodeName"]].update(usage)
        items = [
            _measure(node, usage=_spelled(totals[key_of(node)[1]]))
            for node in await self._client.items(NODE.path())
            if annotations_of(node).get(METRICS) != "off"
        ]
        return _listing(NODE_METRICS, items)

    async def pods(self, request: web.Request) -> web.Response:
        items = [
            _measure(pod, containers=[{"name": "all", "usage": _spelled(usage)}])
            for pod, usage in await self._running(request.match_info.get("namespace", ""))
        ]
        return _listing(POD_METRICS, items)

    async def _running(self, namespace: str) -> list[tuple[Object, dict[str, int]]]:
        found, query = [], {"fieldSelector": "status.phase=Running"}
        for pod in await self._client.items(POD.path(namespace), query):
            try:
                found.append((pod, usage_of(pod, time.time())))
            except FieldError as error:
                log.error("simulated pod %s/%s is not measured: %s", *key_of(pod), error)
        return found


def _measure(obj: Object, **fields: object) -> Object:
    namespace, name = key_of(obj)
    metadata = {"namespace": namespace, "name": name, "labels": labels_of(obj)}
    return {"metadata": metadata, "timestamp": format_time(time.time()), "window": "1s", **fields}


def _spelled(usage: dict[str, int]) -> dict[str, str]:
    return {"cpu": f"{usage['cpu']}m", "memory": str(usage["memory"])}


def _listing(resource: Resource, items: list[Object]) -> web.Response:
    head = {"apiVersion": resource.api_version, "kind": f"{resource.kind}List", "metadata": {}}
    return web.json_response(head | {"items": items})
