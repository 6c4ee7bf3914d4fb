"""One test's own namespace, flavor and queues, on a cluster that tests share."""

import time

from multikueue.model import labels
from multikueue.model.conditions import find_condition
from multikueue.model.errors import ApiError
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.objects import dig, format_time
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    EVENT,
    JOB,
    LOCAL_QUEUE,
    RESOURCE_FLAVOR,
    WORKLOAD,
)
from tests.agent import builders
from tests.agent.builders import manifest, quota
from tests.support.names import new_namespace
from tests.support.waiting import until

TOLERATION = {"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}


class Tenant:
    """Its flavor has its namespace's name, and so has the start of each ClusterQueue's."""

    def __init__(self, client, namespace):
        self.client = client
        self.name = namespace

    @classmethod
    async def on(cls, client):
        tenant = cls(client, await new_namespace(client))
        spec = {"nodeLabels": {"accelerator": "h100"}, "tolerations": [TOLERATION]}
        await tenant.add(RESOURCE_FLAVOR, tenant.name, spec)
        return tenant

    async def add(self, resource, name, spec=None, **top):
        return await self.client.create(
            resource.path(self.name), manifest(resource, name, spec, **top)
        )

    async def get(self, resource, name):
        return await self.client.get(resource.path(self.name, name))

    async def find(self, resource, name):
        return await self.client.find(resource.path(self.name, name))

    async def edit(self, resource, name, **change):
        return await self.client.patch(resource.path(self.name, name), change)

    async def report(self, resource, name, **status):
        path = resource.path(self.name, name, "status")
        return await self.client.patch(path, {"status": status})

    async def delete(self, resource, name):
        await self.client.delete(resource.path(self.name, name))

    async def queue(self, gpus, name="main", **spec):
        """A LocalQueue and its ClusterQueue, whose name is returned once the agent has both."""
        full = f"{self.name}-{name}"
        spec = {"namespaceSelector": {}, "resourceGroups": quota(self.name, gpus)} | spec
        await self.add(CLUSTER_QUEUE, full, spec)
        await self.add(LOCAL_QUEUE, name, {"clusterQueue": full})

        async def known():
            active = find_condition(await self.get(LOCAL_QUEUE, name), "Active")
            return active and not any(
                gap in active["message"] for gap in (f"{full} does not", f"r {self.name} does not")
            )

        await until(known)
        return full

    async def submit(self, name, gpus=1, **options):
        return await self.client.create(JOB.path(self.name), builders.job(name, gpus, **options))

    async def submit_bare(self, name, gpus=1, **options):
        workload = builders.bare_workload(name, gpus, **options)
        return await self.client.create(WORKLOAD.path(self.name), workload)

    async def run(self, name, gpus=1, **options):
        await self.submit(name, gpus, **options)
        return await self.started(name)

    async def wait_in_line(self, name, gpus=1, **options):
        """Returns why it waits."""
        await self.submit(name, gpus, **options)
        return await self.shows(name, "QuotaReserved", False)

    async def finish(self, name, **outcome):
        await self.report(JOB, name, **builders.ended(**outcome))

    async def workload_name(self, name):
        """Of the Job of that name, if there is one. Otherwise the name is a Workload's."""
        if (job := await self.find(JOB, name)) is None:
            return name
        prebuilt = dig(job, "metadata", "labels", labels.PREBUILT_WORKLOAD)
        return prebuilt or BATCH_JOB.workload_name(name, job["metadata"]["uid"])

    async def workload(self, name):
        return await self.get(WORKLOAD, await self.workload_name(name))

    async def set_active(self, name, active):
        await self.edit(WORKLOAD, await self.workload_name(name), spec={"active": active})

    async def amend_status(self, name, amend):
        """`amend` changes a Workload's status in place."""

        async def written():
            workload = await self.workload(name)
            amend(workload["status"])
            path = WORKLOAD.path(self.name, workload["metadata"]["name"], "status")
            return await self.client.replace(path, workload)

        await until(written)

    async def backdate(self, name, kind, seconds):
        def amend(status):
            found = find_condition({"status": status}, kind)
            found["lastTransitionTime"] = format_time(time.time() - seconds)

        await self.amend_status(name, amend)

    async def end_backoff(self, name):
        await self.amend_status(name, lambda s: s["requeueState"].update(requeueAt=format_time(0)))

    async def shows(self, name, kind, holds=True, reason=None):
        """Waits for a Workload's condition, and returns it."""

        async def check():
            workload = await self.workload(name)
            found = find_condition(workload, kind) or {}
            assert found.get("status") == str(holds), workload.get("status")
            assert reason in (None, found["reason"]), found
            return found

        return await until(check)

    async def has(self, resource, name, *path, value):
        """Waits for a field to have a value, and returns the object."""

        async def check():
            obj = await (self.workload(name) if resource is WORKLOAD else self.get(resource, name))
            assert dig(obj, *path) == value, dig(obj, *path)
            return obj

        return await until(check)

    async def is_active(self, resource, name, reason):
        async def check():
            found = find_condition(await self.get(resource, name), "Active") or {}
            assert found.get("reason") == reason, found
            return found

        return await until(check)

    async def started(self, name):
        return await self.has(JOB, name, "spec", "suspend", value=False)

    async def stopped(self, name):
        """Suspended, with its template as it was."""
        await self.has(JOB, name, "spec", "suspend", value=True)
        path = ("spec", "template", "metadata", "labels", labels.POD_SET)
        return await self.has(JOB, name, *path, value=None)

    async def gone(self, resource, name):
        async def check():
            return await self.find(resource, name) is None

        await until(check)

    async def is_suspended(self, name):
        return (await self.get(JOB, name))["spec"]["suspend"]

    async def warnings(self, name, namespace=None):
        async def said():
            events = await self.client.items(EVENT.path(namespace or self.name))
            ours = (e for e in events if e["source"].get("component") == "multikueue-agent")
            return [e["message"] for e in ours if e["involvedObject"]["name"] == name]

        return await until(said)

    async def catch_up(self):
        """Returns once the agent has dealt with every Job that was sent before."""
        name = f"marker-{time.monotonic_ns()}"
        await self.wait_in_line(name, queue="nowhere", suspend=True)
        await self.delete(JOB, name)


async def refusal(request):
    """The error with which the API server answers."""
    try:
        await request
    except ApiError as error:
        return error
    raise AssertionError("the request was accepted")
