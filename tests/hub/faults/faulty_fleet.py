"""A fleet whose hub reaches gke through a relay, on a kubeconfig that a test can replace."""

import asyncio
import base64
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.kube.files.manifests import read_documents
from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.resources import CLUSTER_QUEUE, KUEUE_NAMESPACE, MULTIKUEUE_CLUSTER, SECRET
from multikueue.sandbox.launchers import Hub
from multikueue.sandbox.relay import Relay
from tests.hub.builders import manifest
from tests.hub.checked_fleet import CheckedFleet, running_hub
from tests.support.logs import FAULT
from tests.support.waiting import until

MOVE, WAIT = {labels.ON_CLUSTER_LOST: "Move"}, {labels.ON_CLUSTER_LOST: "Wait"}
GKE_SECRET = SECRET.path(KUEUE_NAMESPACE, "gke")


@dataclass(frozen=True)
class RelayedHub:
    """What a module's tests share. The hub has onprem from a file and gke from a Secret."""

    hub: Hub
    relay: Relay
    folder: Path


@asynccontextmanager
async def running_relayed_hub(folder, workers, flags):
    (onprem := folder / "onprem").write_bytes(workers["onprem"].kubeconfig.read_bytes())
    async with (
        Relay(workers["gke"].client.server) as relay,
        running_hub(folder / "hub", workers, flags, {"onprem": onprem}) as hub,
    ):
        cluster = manifest(MULTIKUEUE_CLUSTER, "gke", from_secret("gke"))
        await hub.client.create(MULTIKUEUE_CLUSTER.path(), cluster)
        yield RelayedHub(hub, relay, folder)


def from_secret(name):
    """A MultiKueueCluster's spec."""
    return {"clusterSource": {"kubeConfig": {"locationType": "Secret", "location": name}}}


def secret_data(kubeconfig):
    return {"kubeconfig": base64.b64encode(kubeconfig.read_bytes()).decode()}


class FaultyFleet(CheckedFleet):
    def __init__(self, relayed, workers, checker):
        super().__init__(relayed.hub, workers, checker)
        self.relay = relayed.relay
        self._folder = relayed.folder
        self._logged = relayed.hub.process.log.stat().st_size

    def write_kubeconfig(self, cluster, **changes):
        """The hub's for that worker, but for the `server`, `ca` or `token` given."""
        worker, path = self.workers[cluster], self._folder / cluster
        [own] = read_documents(worker.kubeconfig)
        usual = {
            "server": self.relay.url if cluster == "gke" else worker.client.server,
            "ca": worker.authority.pem,
            "token": own["users"][0]["user"]["token"],
        }
        write_kubeconfig(path, name=cluster, **usual | changes)
        return path

    async def reach_gke(self, **changes):
        """Puts what `write_kubeconfig` makes of `changes` in gke's Secret."""
        data = secret_data(self.write_kubeconfig("gke", **changes))
        if await self.hub.client.find(GKE_SECRET):
            await self.hub.client.patch(GKE_SECRET, {"data": data})
        else:
            secret = manifest(SECRET, "gke", data=data)
            await self.hub.client.create(SECRET.path(KUEUE_NAMESPACE), secret)

    async def cut(self):
        await self.relay.cut()
        await self.until_health("gke", False)

    async def mend(self):
        await self.relay.mend()
        await self.until_health("gke", True)

    async def running_on_gke(self, count=1, **constraints):
        """A team and that many of its jobs, all on gke, while onprem has a queue with no room."""
        team = await self.team(onprem=0, gke=count)
        jobs = [await team.submit(**constraints) for _ in range(count)]
        for job in jobs:
            await job.until("Running", on="gke")
            await job.running_pods()
        return team, *jobs

    def log(self):
        """The hub's, since the test began."""
        return self.hub.process.log.read_bytes()[self._logged :].decode()

    async def ends_clean(self, *, reruns=0):
        """With every job over: the guarantees held, nothing is left, and all quota is back."""
        for team in self._teams:
            await team.until_nothing_is_held()
            for server, name in team.queues.items():
                await until(lambda client=self.clients[server], name=name: _is_idle(client, name))
        verdict = await self.checker.verdict()
        assert (list(map(str, verdict.violations)), verdict.reruns) == ([], reruns)
        assert not re.search(FAULT, self.log()), self.log()


async def room_on_onprem(team, cpu):
    """Returns once the hub has seen it, which a job that runs there proves."""
    await team.edit_queue("onprem", cpu)
    await (await team.submit(clusters="onprem", seconds=0)).until("Complete")


async def stays_put(job, seconds):
    """For that long, it has its first attempt on gke and no other."""
    await asyncio.sleep(seconds)
    assert await job.attempts() == [("gke", "Running")]
    assert list(await job.copies()) == ["gke"]


async def until_copy_is_complete(job, cluster):
    """It does not need the hub."""

    async def is_complete():
        return is_true((await job.copies())[cluster], "Complete")

    await until(is_complete)


async def _is_idle(client, queue):
    status = (await client.get(CLUSTER_QUEUE.path(name=queue)))["status"]
    totals = {each["total"] for f in status["flavorsReservation"] for each in f["resources"]}
    assert (totals, status.get("reservingWorkloads", 0)) == ({"0"}, 0), status
    return True
