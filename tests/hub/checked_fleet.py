"""A real hub over real workers, driven as its users would, with the checker looking on."""

import json
import re
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from multikueue.model import labels, resources
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.errors import ApiError
from multikueue.model.objects import key_of
from multikueue.model.resources import CLUSTER_QUEUE, JOB, LOCAL_QUEUE, POD, WORKLOAD
from multikueue.sandbox import launchers
from multikueue.sandbox.fleet import sandbox_spec
from multikueue.sandbox.guarantees.checker import checking
from multikueue.sandbox.manifests import create_missing
from tests.hub.builders import PRIORITIES, job, manifest, queue
from tests.hub.submitted import Submitted
from tests.support import logs
from tests.support.kubectl import Kubectl
from tests.support.names import new_namespace, unique
from tests.support.waiting import until

HUB = "hub"
_UNCOVERED = "example.invalid/probe"


@asynccontextmanager
async def running_hub(folder, workers, flags=(), kubeconfigs=None):
    """With the sandbox's global flavors. `kubeconfigs`, if given, replaces the workers' own."""
    classes = [
        manifest(resources.WORKLOAD_PRIORITY_CLASS, name, value=value)
        for name, value in PRIORITIES.items()
    ]
    for worker in workers.values():
        await create_missing(worker.client, classes)
    if kubeconfigs is None:
        kubeconfigs = {name: worker.kubeconfig for name, worker in workers.items()}
    flavors = [obj for obj in sandbox_spec().hub_objects if obj["kind"] == "ResourceFlavor"]
    async with launchers.hub(folder, kubeconfigs, ["--keep-remote", "0s", *flags]) as hub:
        await create_missing(hub.client, [*flavors, *classes])
        yield hub


@asynccontextmanager
async def checked_fleet(hub, workers, kinds=(JOB,)):
    """On leaving, with every server up: the guarantees held and the hub logged no error."""
    logged = hub.process.log.stat().st_size
    clients = {name: worker.client for name, worker in workers.items()}
    async with checking(hub.client, clients, kinds) as checker:
        fleet = CheckedFleet(hub, workers, checker)
        try:
            yield fleet
            log = hub.process.log.read_bytes()[logged:].decode()
            assert not re.search(f"{logs.FAULT}|forbidden", log), log
            assert list(map(str, (await checker.verdict()).violations)) == []
        finally:
            await fleet.clear()


class CheckedFleet:
    def __init__(self, hub, workers, checker):
        self.hub = hub
        self.workers = workers
        self.checker = checker
        self.kubectl = Kubectl(hub.kubeconfig)
        self.clients = {HUB: hub.client} | {name: w.client for name, w in workers.items()}
        self._teams = []
        self._made = []
        self._annotated = set()

    async def create(self, server, resource, name, spec=None, *, namespace="", **top):
        """On `HUB` or on a worker. It is deleted after the test."""
        obj = manifest(resource, name, spec, namespace=namespace, **top)
        made = await self.clients[server].create(resource.path(namespace), obj)
        self._made.append((self.clients[server], resource.path(namespace, name)))
        return made

    async def team(self, hub=100, *, sharing=None, wait=True, **on_workers):
        """A fresh namespace with the LocalQueue `main`, on the hub and on the workers named.

        Each quota is a number of CPUs or a `queue(...)`. With `sharing`, it uses that team's
        ClusterQueues on the workers. With `wait`, the hub has seen them when this returns.
        """
        name = await new_namespace(*self.clients.values())
        team = Team(self, name, dict(sharing.queues) if sharing else {})
        self._teams.append(team)
        for server, quota in ({HUB: hub} | on_workers).items():
            spec = quota if isinstance(quota, dict) else queue(quota)
            await self.create(server, CLUSTER_QUEUE, name, spec)
            team.queues[server] = name
        for server, target in team.queues.items():
            await self.create(server, LOCAL_QUEUE, "main", {"clusterQueue": target}, namespace=name)
        if wait:
            await team.until_ready()
        return team

    async def set_up(self, cluster, **settings):
        """Replaces the settings on its MultiKueueCluster, until the end of the test."""
        self._annotated.add(cluster)
        await self._annotate(cluster, json.dumps(settings))

    async def cluster_set(self, *clusters, **config):
        """Returns what a hub ClusterQueue's spec needs to use only these, in this order."""
        name, kind = unique("set"), resources.MULTIKUEUE_CONFIG
        await self.create(HUB, kind, name, {"clusters": clusters} | config)
        reference = {"apiGroup": kind.group, "kind": kind.kind, "name": name}
        check = {"controllerName": labels.MULTIKUEUE_CONTROLLER, "parameters": reference}
        await self.create(HUB, resources.ADMISSION_CHECK, name, check)
        return {"admissionChecksStrategy": {"admissionChecks": [{"name": name}]}}

    async def flavor(self, server, node_labels=None, **spec):
        """Returns the name of a new ResourceFlavor."""
        name, spec = unique("flavor"), spec | {"nodeLabels": node_labels or {}}
        await self.create(server, resources.RESOURCE_FLAVOR, name, spec)
        return name

    async def health(self, cluster):
        """The `Active` condition of its MultiKueueCluster."""
        found = await self.hub.client.get(resources.MULTIKUEUE_CLUSTER.path(name=cluster))
        return find_condition(found, "Active") or {"status": "Unknown", "message": ""}

    async def until_health(self, cluster, active, saying=""):
        async def reached():
            health = await self.health(cluster)
            assert health["status"] == str(active) and saying in health["message"], health
            return health["message"]

        return await until(reached)

    def warnings(self):
        records = logs.records(self.hub.process.log.read_text())
        return [each["msg"] for each in records if each["level"] == "warning"]

    async def clear(self):
        background = {"propagationPolicy": "Background"}
        for server, client in self.clients.items():
            if server != HUB or self.hub.process.running:
                for team in self._teams:
                    await client.request("DELETE", JOB.path(team.name), background)
        for client, path in reversed(self._made):
            if client is not self.hub.client or self.hub.process.running:
                with suppress(ApiError):  # the test may have deleted it
                    await client.delete(path)
        for cluster in self._annotated if self.hub.process.running else ():
            await self._annotate(cluster, None)

    async def _annotate(self, cluster, settings):
        change = {"metadata": {"annotations": {labels.CLUSTER_SETTINGS: settings}}}
        await self.hub.client.patch(resources.MULTIKUEUE_CLUSTER.path(name=cluster), change)


@dataclass
class Team:
    fleet: CheckedFleet
    name: str
    """Of its namespace, and of its ClusterQueue on the hub."""
    queues: dict[str, str]

    async def submit(self, name=None, *args, **constraints):
        """Takes what `builders.job` takes."""
        return await self.create(job(name or unique("job"), *args, **constraints))

    async def create(self, obj):
        made = await self.fleet.hub.client.create(JOB.path(self.name), obj)
        self.fleet.checker.acknowledged(made)
        if "ttlSecondsAfterFinished" in made["spec"]:
            self.fleet.checker.deleted(made)
        return Submitted(self.fleet, made)

    async def submit_locally(self, cluster, name, *args, **constraints):
        """Straight to a worker, as one of its own tenants would."""
        obj = job(name, *args, **{"suspend": True} | constraints)
        return await self.fleet.clients[cluster].create(JOB.path(self.name), obj)

    async def add_worker(self, cluster, cpu):
        await self.fleet.create(cluster, CLUSTER_QUEUE, self.name, queue(cpu))
        spec = {"clusterQueue": self.name}
        await self.fleet.create(cluster, LOCAL_QUEUE, "main", spec, namespace=self.name)
        self.queues[cluster] = self.name

    async def edit_queue(self, server, spec):
        """A merge patch of its ClusterQueue's spec, or a new number of CPUs."""
        if not isinstance(spec, dict):
            spec = {"resourceGroups": queue(spec)["resourceGroups"]}
        path = CLUSTER_QUEUE.path(name=self.queues[server])
        await self.fleet.clients[server].patch(path, {"spec": spec})

    async def held(self, *kinds):
        """What the workers hold in its namespace, as `(cluster, kind, name)`."""
        return [
            (cluster, kind.kind, key_of(obj)[1])
            for cluster, worker in self.fleet.workers.items()
            for kind in kinds or (JOB, WORKLOAD, POD)
            for obj in await worker.client.items(kind.path(self.name))
        ]

    async def until_holding(self, kind, *clusters):
        """The workers hold one of this kind for each time that they are named, and no more."""

        async def reached():
            assert sorted(each for each, _, _ in await self.held(kind)) == sorted(clusters)
            return True

        await until(reached)

    async def until_nothing_is_held(self):
        async def empty():
            assert await self.held() == []
            return True

        await until(empty)

    async def until_ready(self):
        """The hub shows what it has mirrored only in a verdict, so ask about an impossible job."""
        obj = job(unique("probe"), 0)
        obj["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"][_UNCOVERED] = 1
        probe = Submitted(self.fleet, await self.fleet.hub.client.create(JOB.path(self.name), obj))

        async def seen():
            verdicts = await probe.verdicts()
            for cluster in self.queues.keys() - {HUB}:
                assert _UNCOVERED in verdicts.get(cluster, ("", ""))[1], verdicts
                local = await self.fleet.clients[cluster].get(LOCAL_QUEUE.path(self.name, "main"))
                assert is_true(local, "Active"), local
            return True

        await until(seen)
        await probe.delete()
