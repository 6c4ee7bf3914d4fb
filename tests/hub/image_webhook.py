"""A worker's own mutating webhook, which sends a namespace's images through a mirror."""

import base64
import json
import ssl
from contextlib import asynccontextmanager

from aiohttp import web

from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.model.resources import JOB, MUTATING_WEBHOOKS
from tests.hub.builders import job, manifest
from tests.support.names import unique
from tests.support.waiting import until

MIRRORED_IMAGE = "mirror.example.invalid/trainer"
_PROBE = "webhook-probe"


@asynccontextmanager
async def rewriting_images(worker, namespace, *, in_dry_runs):
    async def review(request):
        review = await request.json()
        asked = review.pop("request")
        answer = {"uid": asked["uid"], "allowed": True}
        if in_dry_runs or not asked["dryRun"] or asked["name"] == _PROBE:
            path = "/spec/template/spec/containers/0/image"
            patch = json.dumps([{"op": "replace", "path": path, "value": MIRRORED_IMAGE}])
            answer |= {"patchType": "JSONPatch", "patch": _encoded(patch.encode())}
        return web.json_response(review | {"response": answer})

    async def is_called():
        made = await worker.client.create(JOB.path(namespace), job(_PROBE), {"dryRun": "All"})
        return image_of(made["spec"]["template"]) == MIRRORED_IMAGE

    name, port, app = unique("images"), reserve_port(), web.Application()
    app.router.add_post("/", review)
    pair, tls = (
        worker.authority.issue_server(name, [LOOPBACK]),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    tls.load_cert_chain(pair.cert, pair.key)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port, ssl_context=tls).start()
    hooks = [_hook(namespace, port, worker.authority.pem)]
    try:
        configuration = manifest(MUTATING_WEBHOOKS, name, webhooks=hooks)
        await worker.client.create(MUTATING_WEBHOOKS.path(), configuration)
        await until(is_called)
        yield
    finally:
        await worker.client.delete(MUTATING_WEBHOOKS.path(name=name))
        await runner.cleanup()


def image_of(pod):
    return pod["spec"]["containers"][0]["image"]


def _hook(namespace, port, ca):
    jobs = {"apiGroups": [JOB.group], "apiVersions": ["v1"], "resources": ["jobs"]}
    return {
        "name": "images.example.invalid",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "clientConfig": {"url": f"https://{LOOPBACK}:{port}/", "caBundle": _encoded(ca)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [jobs | {"operations": ["CREATE"]}],
    }


def _encoded(data):
    return base64.b64encode(data).decode()
