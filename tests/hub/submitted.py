"""One job on a `CheckedFleet`: what the hub says of it, and what the workers hold for it."""

import asyncio

from multikueue.dispatch.reports.job_reports import JOB_REPORTS
from multikueue.model import labels
from multikueue.model.objects import dig, key_of
from multikueue.model.resources import JOB, POD, WORKLOAD
from tests.support.waiting import until


class Submitted:
    def __init__(self, fleet, made):
        self._fleet = fleet
        self._made = made
        self.namespace, self.name = key_of(made)
        self.uid = made["metadata"]["uid"]
        self.path = JOB.path(self.namespace, self.name)

    async def read(self):
        return await self._fleet.hub.client.get(self.path)

    async def workload(self):
        query = {"labelSelector": f"{labels.JOB_UID}={self.uid}"}
        [found] = await self._fleet.hub.client.items(WORKLOAD.path(self.namespace), query)
        return found

    async def explain(self):
        return await self._report("explain")

    async def trace(self):
        return await self._report("trace")

    async def summary(self):
        return (await self.explain())["summary"]

    async def verdicts(self):
        """By cluster: Fits, Full, Never or Unavailable, and why."""
        clusters = (await self.explain())["clusters"]
        return {each["cluster"]: (each["verdict"], each["message"]) for each in clusters}

    async def attempts(self):
        """Each as `(cluster, state)`, where the state of one that has ended is its cause."""
        return [(each["cluster"], each["state"]) for each in (await self.explain())["attempts"]]

    async def until_attempts(self, *attempts):
        async def reached():
            assert await self.attempts() == list(attempts)
            return True

        await until(reached)

    async def until(self, state, *, on=None, saying=""):
        """Returns its summary."""

        async def reached():
            summary = await self.summary()
            assert summary["state"] == state and on in (None, summary["cluster"]), summary
            assert saying in summary["reason"], summary
            return summary

        return await until(reached)

    async def copies(self):
        """By cluster."""
        query = {"labelSelector": f"{labels.ORIGIN_UID}={self.uid}"}
        return {
            cluster: copy
            for cluster, worker in self._fleet.workers.items()
            for copy in await worker.client.items(JOB.path(self.namespace), query)
        }

    async def tickets(self):
        """By cluster: the names of the Workloads that the hub has made for it."""
        query, found = {"labelSelector": f"{labels.ORIGIN_UID}={self.uid}"}, {}
        for cluster, worker in self._fleet.workers.items():
            for ticket in await worker.client.items(WORKLOAD.path(self.namespace), query):
                found.setdefault(cluster, []).append(key_of(ticket)[1])
        return found

    async def until_tickets(self, *clusters):
        """One on each of these, and none elsewhere. Returns their names, by cluster."""

        async def reached():
            found = await self.tickets()
            assert {each: len(its) for each, its in found.items()} == dict.fromkeys(clusters, 1)
            return [{cluster: name for cluster, [name] in found.items()}]

        return (await until(reached))[0]

    async def node(self):
        """The name of the one on which its first pod runs."""
        return (await self.running_pods())[1][0]["spec"]["nodeName"]

    async def running_pods(self, count=1):
        """Waits for that many, and returns their cluster too. It does not need the hub."""

        async def found():
            for cluster, copy in (await self.copies()).items():
                query = {
                    "labelSelector": f"controller-uid={copy['metadata']['uid']}",
                    "fieldSelector": "status.phase=Running",
                }
                pods = await self._fleet.clients[cluster].items(POD.path(self.namespace), query)
                pods = [pod for pod in pods if not dig(pod, "metadata", "deletionTimestamp")]
                if len(pods) >= count:
                    return cluster, pods
            return None

        return await until(found)

    async def end_pods(self, count=1, *, succeed=True):
        """As their kubelet would report it."""
        cluster, pods = await self.running_pods(count)
        status = {"status": {"phase": "Succeeded" if succeed else "Failed"}}
        for pod in pods[:count]:
            await self._fleet.clients[cluster].patch(POD.path(*key_of(pod), "status"), status)

    async def finish(self, pods=1, *, succeed=True):
        """Once it runs. Returns its summary when the hub shows the result."""
        await self.end_pods(pods, succeed=succeed)
        return await self.until("Complete" if succeed else "Failed")

    async def delete(self):
        self._fleet.checker.deleted(self._made)
        await self._fleet.hub.client.delete(self.path)

    async def _report(self, name):
        return await self._fleet.hub.client.get(JOB_REPORTS.path(self.namespace, self.name, name))


async def states(*jobs):
    return [summary["state"] for summary in await asyncio.gather(*(j.summary() for j in jobs))]
