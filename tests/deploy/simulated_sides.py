"""A simulated manager and hub, for moves in which the order of events is the test's to choose."""

import asyncio
import random
from copy import deepcopy
from itertools import count

from multikueue.cli.migrate.mover import Mover
from multikueue.cli.migrate.sides import Side
from multikueue.kube.client import Unreachable
from multikueue.model.conditions import is_true
from multikueue.model.errors import ApiError
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.labels import QUEUE_NAME
from multikueue.model.objects import is_terminating, labels_of, merge_patch, uid_of
from multikueue.model.resources import JOB, WORKLOAD
from tests.support.sandbox_jobs import simulated_job

ROUTES = {("team", "default")}
EVICTED = {"type": "Evicted", "status": "True"}


class Server:
    """It holds at most one job, and treats the Workload as Kueue does."""

    def __init__(self):
        self.job = self.workload = None
        self.is_stale = False
        """Whether Kueue has yet to see any change of the job's queue."""
        self.is_making_workloads = True
        self._queue = None
        self._numbers = map(str, count(1))

    def add(self, job):
        self.job = job
        self.change("job", {"metadata": {"uid": f"{id(self)}-{next(self._numbers)}"}})
        self.make_workload()

    def make_workload(self):
        self.workload = None
        if self.job and self.is_making_workloads:
            owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": uid_of(self.job)}
            marks = {"uid": next(self._numbers), "ownerReferences": [owner | {"controller": True}]}
            name = BATCH_JOB.workload_name("a", owner["uid"])
            self.workload = WORKLOAD.manifest(name, "team", spec={"queueName": self._queue})
            self.change("workload", {"metadata": marks | {"creationTimestamp": ""}})

    def delete_workload(self, *, by_force=False):
        marks = {"deletionTimestamp": ""} | ({"finalizers": None} if by_force else {})
        self.change("workload", {"metadata": marks})

    def change(self, which, patch):
        changed = merge_patch(deepcopy(getattr(self, which)), patch)
        is_live = which == "workload" and not is_true(changed, "Finished")
        if is_live and changed["spec"].get("active") is False:
            changed = merge_patch(changed, {"status": {"conditions": [EVICTED]}})
        if changed != getattr(self, which):
            changed["metadata"]["resourceVersion"] = next(self._numbers)
            setattr(self, which, changed)
        if self.job and not self.is_stale:
            self._queue = labels_of(self.job)[QUEUE_NAME]
        if self.workload:
            self._reconcile(self.workload)
        return changed

    def _reconcile(self, workload):
        is_left_alone = any(is_true(workload, each) for each in ("Evicted", "Finished", "Admitted"))
        if is_terminating(workload) and not workload["metadata"].get("finalizers"):
            self.make_workload()
        elif workload["spec"]["queueName"] != self._queue and not is_left_alone:
            self.change("workload", {"spec": {"queueName": self._queue}})

    def mark(self, *conditions):
        found = [{"type": each, "status": "True"} for each in conditions]
        self.change("workload", {"status": {"conditions": found}})

    def may_start(self):
        if not self.job or is_terminating(self.workload):  # MultiKueue sends no such Workload
            return False
        if is_true(self.workload, "Admitted") or is_true(self.workload, "Finished"):
            return False
        spec = self.workload["spec"]
        return spec["queueName"] == "default" and spec.get("active") is not False

    def find(self, path):
        if path == JOB.path("team", "a"):
            return self.job
        is_ours = self.workload and self.workload["metadata"]["name"] in path
        return self.workload if is_ours else None

    def items(self, path, query=None):
        held = {JOB.path("team"): self.job, WORKLOAD.path("team"): self.workload}.get(path)
        return [held] if held else []

    def create(self, _, job, query):
        if self.job:
            raise ApiError(409, "AlreadyExists", "it exists")
        self.add(job)
        return self.job

    def patch(self, path, patch):
        asked = patch.get("metadata", {})
        found = self._expect(path, asked.get("uid"), asked.get("resourceVersion"))
        return self.change("job" if found is self.job else "workload", patch)

    def delete(self, path, uid=None, version=None):
        self._expect(path, uid, version)
        self.job = None
        if self.workload and not is_true(self.workload, "Finished"):
            self.mark("Finished")

    def _expect(self, path, uid, version):
        if not (found := self.find(path)):
            raise ApiError(404, "NotFound", "it is gone")
        stored = found["metadata"]
        if uid not in (None, stored["uid"]) or version not in (None, stored["resourceVersion"]):
            raise ApiError(409, "Conflict", "it has changed")
        return found


class Line:
    """A client whose requests take any time, and whose replies may be lost."""

    def __init__(self, server, chance, loss):
        self._server, self._chance, self._loss = server, chance, loss

    def __getattr__(self, verb):
        async def request(*args, **options):
            await pause(self._chance, 12 if self._chance.random() < 0.2 else 1)
            reply = deepcopy(getattr(self._server, verb)(*args, **options))
            if self._chance.random() < self._loss:
                raise Unreachable("the line is cut")
            return reply

        return request


async def pause(chance, most):
    for _ in range(chance.randint(0, most)):
        await asyncio.sleep(0)


def manager_with_a_job(**metadata):
    manager, job = Server(), simulated_job()
    job["metadata"] = {"namespace": "team", "name": "a", "labels": {QUEUE_NAME: "default"}}
    manager.add(merge_patch(job, {"metadata": metadata, "spec": {"suspend": True}}))
    return manager


def mover(manager, hub, chance=None, loss=0, *, to_hub=True):
    chance = chance or random.Random(0)
    sides = [Side(Line(each, chance, loss), each is hub) for each in (manager, hub)]
    return Mover(*sides[:: 1 if to_hub else -1], "queue", ROUTES, ROUTES, dry_run=False)
