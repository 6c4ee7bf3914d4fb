"""Runs the stand-ins on a worker, and installs CRDs for their kinds."""

import asyncio
import os
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import yaml

from multikueue.model.errors import ApiError
from multikueue.model.kinds.builtin.trainer_runtimes import CLUSTER_RUNTIME
from multikueue.model.objects import controller_of, dig, key_of, merge_patch
from multikueue.model.resources import CRD, JOB, POD
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.nodes.script import RUN_SECONDS
from multikueue.sandbox.watching import until_all, watching
from tests.kinds.examples import KINDS
from tests.kinds.stand_ins import STAND_INS, Seen

REAL_CRDS = os.environ.get("MULTIKUEUE_TEST_CRDS")
"""A folder of the kinds' own CRDs, to use in place of those below, which take any object."""

OPERATED = [each for each in KINDS if each.kind in STAND_INS]
_BY_KIND = {each.kind: each for each in (*OPERATED, JOB, POD, CLUSTER_RUNTIME)}
_ENDLESS = {"metadata": {"annotations": {RUN_SECONDS: "infinity"}}}


async def install_crds(client, resources):
    files = Path(REAL_CRDS).glob("*.yaml") if REAL_CRDS else ()
    real = [yaml.load(path.read_bytes(), yaml.CSafeLoader) for path in files]
    by_name = {each["metadata"]["name"]: each for each in real}
    await create_missing(client, [by_name.get(each.name) or _crd(each) for each in resources])
    await until_all(client, CRD, [each.name for each in resources], "Established")


def _crd(resource):
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": resource.version, "served": True, "storage": True}
    version |= {"schema": {"openAPIV3Schema": anything}, "subresources": {"status": {}}}
    spec = {
        "group": resource.group,
        "scope": "Namespaced" if resource.namespaced else "Cluster",
        "names": {"kind": resource.kind, "plural": resource.plural},
        "versions": [version],
    }
    return CRD.manifest(resource.name, spec=spec)


@asynccontextmanager
async def standing_in(client):
    operator = _Operator(client)
    watches = ((client, each, partial(operator.hear, each.kind)) for each in _BY_KIND.values())
    async with watching(*watches):
        task = asyncio.create_task(operator.run())
        try:
            yield
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


class _Operator:
    def __init__(self, client):
        self._client = client
        self._kinds = set(STAND_INS)
        self._objects = {}
        self._changed = asyncio.Event()

    def hear(self, kind, key, obj):
        if obj:
            self._objects[kind, key] = obj
        else:
            del self._objects[kind, key]
        self._changed.set()

    async def run(self):
        while True:
            await self._changed.wait()
            self._changed.clear()
            objects, owned = list(self._objects.values()), defaultdict(list)
            for obj in objects:
                owned[(controller_of(obj) or {}).get("uid")].append(obj)
            runtimes = {
                key_of(o)[1]: o["spec"] for o in objects if o["kind"] == CLUSTER_RUNTIME.kind
            }
            for job in objects:
                if job["kind"] in self._kinds and "deletionTimestamp" not in job["metadata"]:
                    await self._reconcile(job, owned, runtimes)
            await asyncio.sleep(0.02)  # so that a burst costs one pass

    async def _reconcile(self, job, owned, runtimes):
        its, children = STAND_INS[job["kind"]], owned[job["metadata"]["uid"]]
        suspended = bool(dig(job["spec"], *its.suspend))
        wanted = [] if suspended else list(its.children(job, runtimes))
        phases = [dig(pod, "status", "phase") for pod in _pods_below(job, owned)]
        is_whole = bool(phases) and len(children) == len(wanted) and not suspended
        seen = Seen(
            suspended,
            active=sum(phase not in ("Succeeded", "Failed") for phase in phases),
            ready=is_whole and set(phases) == {"Running"},
            done=is_whole and set(phases) == {"Succeeded"},
        )
        for child in children if suspended else ():
            if "deletionTimestamp" not in child["metadata"]:
                path = _BY_KIND[child["kind"]].path(*key_of(child))
                await _unless_outdated(self._client.delete(path, foreground=child["kind"] != "Pod"))
        for kind, suffix, body in wanted:
            child = _child(job, kind, suffix, body)
            if (kind, key_of(child)) not in self._objects:
                await _unless_outdated(
                    self._client.create(_BY_KIND[kind].path(key_of(job)[0]), child)
                )
        if (status := its.status(job, seen, runtimes)) != job.get("status", {}):
            path = _BY_KIND[job["kind"]].path(*key_of(job), "status")
            await _unless_outdated(self._client.replace(path, job | {"status": status}))


def _pods_below(obj, owned):
    if obj["kind"] == POD.kind:
        return [obj]
    return [pod for child in owned[obj["metadata"]["uid"]] for pod in _pods_below(child, owned)]


def _child(job, kind, suffix, body):
    namespace, name = key_of(job)
    owner = {"apiVersion": job["apiVersion"], "kind": job["kind"], "name": name}
    owner |= {"uid": job["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}
    head = _BY_KIND[kind].manifest(f"{job['kind'].lower()}-{name}-{suffix}", namespace)
    head["metadata"]["ownerReferences"] = [owner]
    endless = {POD.kind: _ENDLESS, JOB.kind: {"spec": {"template": _ENDLESS}}}.get(kind, {})
    return merge_patch(merge_patch(body, endless), head)


async def _unless_outdated(request):
    """The watches will tell what has happened instead."""
    try:
        await request
    except ApiError as error:
        if error.code not in (404, 409):
            raise
