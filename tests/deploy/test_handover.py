"""One job's move, with two runs, a user and Kueue in any order. The servers are simulated."""

import asyncio
import random
from copy import deepcopy
from itertools import count

from multikueue.cli.migrate.mover import Mover
from multikueue.cli.migrate.queues import _close_if_idle
from multikueue.cli.migrate.sides import Side
from multikueue.dispatch.onboarding.moving_jobs import holding_queue
from multikueue.kube.client import Unreachable
from multikueue.model.conditions import is_true
from multikueue.model.errors import ApiError
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.labels import QUEUE_NAME
from multikueue.model.objects import annotations_of, labels_of, merge_patch
from multikueue.model.resources import JOB, WORKLOAD
from tests.support.sandbox_jobs import simulated_job

ROUTES = {("team", "default")}
EVICTED = {"type": "Evicted", "status": "True"}
DEEDS = ("", "edit", "start finish", "resume start finish", "edit resume start", "resume edit")


class Server:
    """It holds at most one job. It treats the Workload as Kueue does, and without delay."""

    def __init__(self):
        self.job = self.workload = None
        self._numbers = map(str, count(1))

    def add(self, job):
        uid = f"{id(self)}-{next(self._numbers)}"
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": uid}
        marks = {"uid": f"of-{uid}", "ownerReferences": [owner | {"controller": True}]}
        self.job = job
        self.workload = WORKLOAD.manifest(BATCH_JOB.workload_name("a", uid), "team", spec={})
        self.change("workload", {"metadata": marks | {"creationTimestamp": ""}})
        self.change("job", {"metadata": {"uid": uid}})

    def change(self, which, patch):
        changed = merge_patch(deepcopy(getattr(self, which)), patch)
        if which == "workload" and self.job and changed["spec"].get("active") is False:
            changed = merge_patch(changed, {"status": {"conditions": [EVICTED]}})
        if changed != getattr(self, which):
            changed["metadata"]["resourceVersion"] = next(self._numbers)
            setattr(self, which, changed)
        queue = labels_of(self.job or {}).get(QUEUE_NAME)
        is_misplaced = queue not in (None, self.workload["spec"].get("queueName"))
        if is_misplaced and not is_true(self.workload, "Evicted"):
            self.change("workload", {"spec": {"queueName": queue}})
        return changed

    def mark(self, *conditions):
        found = [{"type": each, "status": "True"} for each in conditions]
        self.change("workload", {"status": {"conditions": found}})

    def may_start(self):
        if not self.job or is_true(self.workload, "Admitted"):
            return False
        spec = self.workload["spec"]
        return spec["queueName"] == "default" and spec.get("active") is not False

    def find(self, path):
        if path == JOB.path("team", "a"):
            return self.job
        is_ours = self.workload and path.endswith(self.workload["metadata"]["name"])
        return self.workload if is_ours else None

    def items(self, _):
        return [self.workload] if self.workload else []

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


async def interfere(manager, chance, done):
    for deed in chance.choice(DEEDS).split():
        await pause(chance, 30)
        if not manager.job:
            return
        if deed == "edit":
            manager.change("job", {"spec": {"parallelism": 7}})
        elif deed == "resume":
            manager.change("workload", {"spec": {"active": True}})
        elif deed == "start" and manager.may_start():
            manager.mark("QuotaReserved", "Admitted")
            done.add(deed)
            await pause(chance, 30)  # the job is the last to hear of it
            if not manager.job:
                return
            manager.change("job", {"spec": {"suspend": False}})
        elif deed == "finish" and "start" in done:
            manager.mark("Admitted", "Finished")
        else:
            continue
        done.add(deed)


def manager_with_a_job(**metadata):
    manager, job = Server(), simulated_job()
    job["metadata"] = {"namespace": "team", "name": "a", "labels": {QUEUE_NAME: "default"}}
    manager.add(merge_patch(job, {"metadata": metadata, "spec": {"suspend": True}}))
    return manager


async def play(seed):
    chance, manager, hub = random.Random(seed), manager_with_a_job(), Server()
    done, cuts = set(), []

    async def move(loss):
        old, new = (Side(Line(each, chance, loss), each is hub) for each in (manager, hub))
        await Mover(old, new, "queue", ROUTES, ROUTES, dry_run=False).move_waiting()

    async def move_unreliably():
        await pause(chance, 20)
        try:
            await move(0.04)
        except Unreachable:
            cuts.append(seed)

    await asyncio.gather(move_unreliably(), move_unreliably(), interfere(manager, chance, done))
    await move(0)
    if "start" in done:
        assert hub.job is None, "it runs twice"
        assert manager.job and manager.workload["spec"].get("active", True), "it is stopped"
    elif manager.job and cuts and "edit" in done:
        # One run gave it back, as the other deactivated it and was cut off. The command names it.
        assert hub.job is None and manager.workload["spec"]["active"] is False
    else:
        assert manager.job is None and hub.may_start(), "it is lost or left behind"
        assert (hub.job["spec"].get("parallelism") == 7) == ("edit" in done), "an edit is lost"
    return frozenset(done)


async def test_it_ends_up_on_one_side_as_its_user_left_it(monkeypatch):
    monkeypatch.setattr("multikueue.cli.migrate.handover._PATIENCE_SECONDS", 0)
    monkeypatch.setattr("multikueue.cli.migrate.old_workload._PATIENCE_SECONDS", 0)
    stories = set()
    for seed in range(200):
        try:
            stories.add(await play(seed))
        except AssertionError as failure:
            raise AssertionError(f"seed {seed}") from failure
    assert {frozenset(), frozenset({"edit"}), frozenset({"start", "finish"})} <= stories


async def test_a_job_that_its_user_resumes_as_it_moves_is_not_deleted():
    """Kueue could start it at any moment, with no change to the version that the delete names."""
    manager, hub = manager_with_a_job(), Server()
    patch = manager.patch

    def patch_and_resume(path, change):
        patch(path, change)
        manager.change("workload", {"spec": {"active": True}})
        return manager.find(path)

    manager.patch = patch_and_resume
    old, new = (Side(Line(each, random.Random(0), 0), each is hub) for each in (manager, hub))
    mover = Mover(old, new, "queue", ROUTES, ROUTES, dry_run=False)
    await mover.move_waiting()
    assert manager.may_start() and hub.job is None
    assert [each.reason for each in mover.left] == ["it was resumed as it moved"]


async def test_a_job_that_is_resumed_just_before_its_delete_cannot_start():
    manager, hub, could_start = manager_with_a_job(), Server(), []
    delete = manager.delete

    def resume_and_delete(path, **conditions):
        manager.change("workload", {"spec": {"active": True}})
        could_start.append(manager.may_start())
        delete(path, **conditions)

    manager.delete = resume_and_delete
    old, new = (Side(Line(each, random.Random(0), 0), each is hub) for each in (manager, hub))
    await Mover(old, new, "queue", ROUTES, ROUTES, dry_run=False).move_waiting()
    assert could_start == [False] and hub.may_start()


async def test_a_job_that_is_edited_just_before_its_delete_goes_back_to_its_queue():
    manager, hub = manager_with_a_job(), Server()
    before, delete = deepcopy(manager.job["metadata"]), manager.delete

    def edit_and_delete(path, **conditions):
        manager.change("job", {"spec": {"parallelism": 7}})
        delete(path, **conditions)

    manager.delete = edit_and_delete
    old, new = (Side(Line(each, random.Random(0), 0), each is hub) for each in (manager, hub))
    await Mover(old, new, "queue", ROUTES, ROUTES, dry_run=False).move_waiting()
    assert manager.may_start() and hub.job is None
    assert labels_of(manager.job) == before["labels"] and not annotations_of(manager.job)


async def test_a_job_moves_back_before_kueue_has_seen_that_it_arrived():
    manager, hub = manager_with_a_job(), Server()
    manager.workload["spec"]["queueName"] = holding_queue("queue")
    old, new = (Side(Line(each, random.Random(0), 0), each is hub) for each in (manager, hub))
    mover = Mover(old, new, "queue", ROUTES, ROUTES, dry_run=False)
    assert not await mover.has_unfinished_arrivals()
    await mover.move_waiting()
    assert manager.job is None and hub.may_start()


async def test_no_one_waits_for_a_job_that_is_held_and_cannot_move():
    manager = manager_with_a_job(ownerReferences=[{"kind": "CronJob"}])
    manager.get = lambda _: {"spec": {"stopPolicy": "Hold"}}
    old, new = (Side(Line(s, random.Random(0), 0), s is not manager) for s in (manager, Server()))
    mover = Mover(old, new, "queue", ROUTES, ROUTES, dry_run=False)
    await mover.move_waiting()
    left, said = await _close_if_idle(mover)
    assert left == 0 and "on Hold" in said and "1 job can neither move nor start" in said
