"""A real control plane, and the real agent as a process on it."""

import json
import re
import sys
from collections import Counter
from contextlib import asynccontextmanager

from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.host.processes import Child
from multikueue.model.resources import JOB, WORKLOAD
from multikueue.sandbox.control_plane import control_plane
from tests.support.helm import Helm
from tests.support.kubectl import Kubectl
from tests.support.names import unique

COMMAND = (sys.executable, "-m", "multikueue", "agent")
LEADS = "admitting workloads"
STANDS_BY = "standing by"


class Cluster:
    def __init__(self, plane):
        self.plane = plane
        self.client = plane.client
        self.kubectl = Kubectl(plane.kubeconfig)
        self.account = plane.folder / "agent.kubeconfig"

    @classmethod
    async def with_account(cls, plane, **values):
        """`values` are the chart's."""
        cluster = cls(plane)
        await Helm(plane, "multikueue-system").install("agent", replicas=0, **values)
        account = ("multikueue-agent", "--namespace=multikueue-system", "--duration=2h")
        token = (await cluster.kubectl("create", "token", *account)).strip()
        server, ca = plane.client.server, plane.authority.pem
        write_kubeconfig(cluster.account, name="agent", server=server, ca=ca, token=token)
        return cluster

    def agent(self, *flags, until=LEADS, **settings):
        """`async with` it. It counts as ready once it has logged `until`."""
        folder, name = self.plane.folder, unique("agent")
        config, log = folder / f"{name}.yaml", folder / f"{name}.log"
        # A loaded machine must not cost it the Lease, unless the test is about that.
        defaults = {"kubeconfig": str(self.account), "installCrds": True, "leaseSeconds": 60}
        config.write_text(json.dumps(defaults | settings))

        async def is_ready():
            return until in log.read_text()

        return Child(name, [*COMMAND, "--config", config, *flags], log=log, ready=is_ready)

    async def metric(self, name, *dimensions):
        """The API server's own counts, by these labels."""
        async with self.client.stream("/metrics") as body:
            lines = (await body.read()).decode().splitlines()
        counts = Counter()
        for line in lines:
            if line.startswith(name + "{"):
                found = dict(re.findall(r'(\w+)="([^"]*)"', line))
                counts[tuple(found[each] for each in dimensions)] += int(float(line.split()[-1]))
        return counts

    async def clear(self, namespace):
        for resource in (JOB, WORKLOAD):
            options = {"propagationPolicy": "Background"}
            await self.client.request("DELETE", resource.path(namespace), options)


@asynccontextmanager
async def agent_cluster(folder, **options):
    async with control_plane(folder, folder.name, **options) as plane:
        yield await Cluster.with_account(plane)
