"""Workers that cost almost nothing: one process serves the same fixed lists for each, over TLS.

The hub connects to them, mirrors them and probes them as it does any worker. Each has queues for
all teams, and is full with a workload of its own, so nothing is sent there and nothing changes.
"""

import asyncio
import sys
from collections import defaultdict
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
import uvloop
from aiohttp import web

from multikueue.dispatch.workers.mirror import MIRRORED
from multikueue.host.certificates import Authority, server_context
from multikueue.host.kubeconfigs import cluster_at, kubeconfig_text
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.processes import Child
from multikueue.host.serving import serving
from multikueue.model.access.worker_role import grants
from multikueue.model.conditions import condition
from multikueue.model.resources import BY_KIND, WORKLOAD
from tests.dispatch.instant_fleet import Quota, gpu_job, setup
from tests.hub.builders import GPU, manifest

_GPUS = 8
_READY = "ready"
_ROOT = Path(__file__).parent.parent


@asynccontextmanager
async def simulated_workers(folder, count, teams):
    """Yields a kubeconfig for each, by its name."""
    port, log, kubeconfigs = reserve_port(), folder.absolute() / "simulated.log", {}
    authority = folder.absolute() / "simulated-authority"
    ca = Authority(authority).pem
    for name in (f"simulated-{number:03}" for number in range(count)):
        kubeconfigs[name] = folder / f"{name}.kubeconfig"
        cluster = cluster_at(f"https://{LOOPBACK}:{port}/{name}", ca)
        kubeconfigs[name].write_bytes(kubeconfig_text(name, cluster, "unused"))

    async def listens():
        return _READY in log.read_text().split()

    argv = sys.executable, "-m", __name__, str(port), str(authority), *teams
    async with Child("the simulated workers", argv, log=log, ready=listens, cwd=_ROOT):
        yield kubeconfigs


def _own_workload(team):
    pods = {"name": "main", "count": 1, "template": gpu_job("own", _GPUS)["spec"]["template"]}
    usage = {GPU: str(_GPUS), "memory": "1Gi"}
    given = {"name": "main", "count": 1, "resourceUsage": usage}
    given["flavors"] = dict.fromkeys(usage, "gpus")
    status = {
        "admission": {"clusterQueue": "all", "podSetAssignments": [given]},
        "conditions": [
            condition(each, True, each, "", 0) for each in ("QuotaReserved", "Admitted")
        ],
    }
    spec = {"queueName": "main", "podSets": [pods]}
    return manifest(WORKLOAD, "own", spec, namespace=team) | {"status": status}


def _lists(teams):
    """By plural."""
    found, active = defaultdict(list), {"conditions": [condition("Active", True, "Ready", "", 0)]}
    objects = *setup(teams, Quota(_GPUS), one_queue=True), _own_workload(teams[0])
    for number, obj in enumerate(objects):
        obj["metadata"] |= {"uid": str(number), "creationTimestamp": "2026-01-01T00:00:00Z"}
        found[BY_KIND[obj["kind"]].plural].append({"status": active} | obj)
    return found


async def _serve(port, authority, teams):
    lists, served = _lists(teams), [{"name": each.plural} for each in MIRRORED]
    rules = [rule for each in grants("hub", None, None) for rule in each.get("rules", ())]

    async def answer(request):
        _, worker, *_, last = request.path.split("/")
        if "watch" in request.query:
            await web.StreamResponse().prepare(request)
            await asyncio.Future()
        if request.method == "POST":  # the questions of `cluster check`
            body = {"status": {"resourceRules": rules, "userInfo": {"username": "hub"}}}
        elif last == "kube-system":
            body = {"metadata": {"name": last, "uid": worker}}
        elif last in ("apis", WORKLOAD.version):
            body = {"groups": [], "resources": served}
        else:
            items = lists[last][:1] if request.query.get("limit") == "1" else lists[last]
            body = {"metadata": {"resourceVersion": "1"}, "items": items}
        return web.Response(body=msgspec.json.encode(body), content_type="application/json")

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    tls = server_context(Authority(authority).issue_server("simulated", [LOOPBACK]))
    async with serving(app, LOOPBACK, port, tls):
        print(_READY, flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
