"""A hub's data is lost, and comes back from a backup that the workers have outrun."""

import json
import shutil

import pytest

from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.model.errors import ApiError
from multikueue.model.objects import key_of
from multikueue.model.resources import CLUSTER_QUEUE, JOB, LOCAL_QUEUE, NAMESPACE, POD, WORKLOAD
from multikueue.sandbox.manifests import create_missing
from tests.hub.submitted import states
from tests.support.commands import multikueue
from tests.support.waiting import until

pytestmark = pytest.mark.long

CONFIG = {"keepRemote": "1h"}
FLEET = FLEET.path(name=FLEET_NAME)
RESUMED = {"spec": {"restored": False}}


async def succeeds(*words):
    code, out, err = await multikueue(*words)
    assert code == 0, err
    return out


async def restore(fleet, backup):
    await fleet.hub.process.stop()
    shutil.rmtree(fleet.hub.data_dir / "etcd")
    await succeeds("restore", backup, "--data-dir", fleet.hub.data_dir)
    await fleet.hub.process.start()


async def differences(fleet, unseen=()):
    """By job, once the hub has compared every worker but those."""

    async def compared():
        report = await fleet.hub.client.get(f"{FLEET}/differences")
        return report["unseen"] == list(unseen) and report

    return {job["name"]: job["message"] for job in (await until(compared))["jobs"]}


async def on_workers(fleet, team):
    """Each object with the number of times that its spec has changed."""
    return {
        obj["metadata"]["uid"]: (kind.kind, key_of(obj), obj["metadata"].get("generation"))
        for worker in fleet.workers.values()
        for kind in (JOB, WORKLOAD, POD)
        for obj in await worker.client.items(kind.path(team.name))
    }


async def suspend(fleet, job, off):
    await fleet.hub.client.patch(job.path, {"spec": {"suspend": off}})


async def delete_all(jobs):
    for job in jobs:
        await job.delete()


async def test_a_restored_hub_changes_nothing_lists_differences_and_runs_nothing_twice(
    fleet, tmp_path
):
    team, backup = await fleet.team(onprem=0, gke=5), tmp_path / "backup"
    ran = [await team.submit(name) for name in ("steady", "ended", "gone", "moved", "renewed")]
    steady, ended, gone, moved, renewed = ran
    for job in ran:
        await job.until("Running", on="gke")
    placed, done = [await team.submit(name, clusters="onprem") for name in ("placed", "done")]
    waiting = await team.submit("waiting", cpu=6)
    await succeeds("backup", backup, "--data-dir", fleet.hub.data_dir)

    await suspend(fleet, moved, True)
    await moved.until("Suspended")
    for job in (ended, gone):
        await job.finish()
    await delete_all((gone, renewed))
    await team.edit_queue("gke", 0)
    await team.edit_queue("onprem", 5)
    await done.finish()
    await suspend(fleet, moved, False)
    names = "new", "new-done", "renewed"
    new, new_done, namesake = [await team.submit(name, clusters="onprem") for name in names]
    await new_done.finish()
    for job in (placed, moved, new, namesake):
        await job.until("Running", on="onprem")
    await team.until_holding(POD, *["gke"] * 2, *["onprem"] * 6)
    await team.until_holding(WORKLOAD, *["gke"] * 2, *["onprem"] * 6)
    before = await on_workers(fleet, team)

    await fleet.cut()
    await restore(fleet, backup)
    await differences(fleet, unseen=["gke"])
    with pytest.raises(ApiError, match="jobs that started on gke after the backup could run twice"):
        await fleet.hub.client.patch(FLEET, RESUMED)
    await team.edit_queue("gke", 7)
    await fleet.mend()
    listed = await differences(fleet)
    expected = {
        "ended": "it finished after the backup",
        "gone": "it stays deactivated",
        "moved": "placed after the backup, and goes on there",
        "placed": "placed after the backup, and goes on there",
        "done": "placed after the backup, and has finished",
        "new": "submitted after the backup",
        "new-done": "submitted after the backup",
        "renewed": "delete that job on the hub to keep this one",
    }
    assert listed.keys() == expected.keys()
    assert all(words in listed[name] for name, words in expected.items()), listed

    await fleet.hub.process.kill()  # the pause and the differences outlast a restart
    await fleet.hub.process.start()
    assert await differences(fleet) == listed
    cluster = "cluster", "differences", "-o", "json", "--kubeconfig", fleet.hub.kubeconfig
    shown = json.loads(await succeeds(*cluster))
    assert (shown["waiting"], {job["name"] for job in shown["jobs"]}) == (1, listed.keys())
    await waiting.until("Waiting", saying="restored")
    await renewed.delete()
    assert "resuming takes it in" in (await differences(fleet))["renewed"]
    assert await on_workers(fleet, team) == before

    await succeeds("cluster", "resume", "--yes", "--kubeconfig", fleet.hub.kubeconfig)
    assert await differences(fleet) == {}
    assert await states(ended, done, new_done, gone) == [*["Complete"] * 3, "Suspended"]
    for job in (waiting, steady, placed, moved, new, namesake):
        await job.finish()
    assert "simulated pod" in await fleet.kubectl("logs", "-n", team.name, "job/new")
    await gone.delete()
    assert (await fleet.checker.verdict()).violations == []
    await delete_all((waiting, steady, ended, moved, placed, done, new, new_done, namesake))
    await fleet.ends_clean(reruns=1)  # `moved`, before the restore


async def test_jobs_of_a_team_that_is_newer_than_the_backup_are_taken_in_and_can_be_steered(
    fleet, tmp_path
):
    await succeeds("backup", tmp_path / "backup", "--data-dir", fleet.hub.data_dir)
    team, steered, finished, unwanted = await fleet.running_on_gke(3)
    setup = [
        await fleet.hub.client.get(path)
        for path in (
            NAMESPACE.path(name=team.name),
            CLUSTER_QUEUE.path(name=team.name),
            LOCAL_QUEUE.path(team.name, "main"),
        )
    ]
    await restore(fleet, tmp_path / "backup")
    listed = await differences(fleet)
    assert ["lacks its LocalQueue" in message for message in listed.values()] == [True] * 3
    await unwanted.delete()
    await fleet.cut()
    await fleet.mend()
    assert "deleted on this hub" in (await differences(fleet))[unwanted.name]
    await fleet.hub.client.patch(FLEET, RESUMED)
    await team.until_holding(POD, "gke", "gke")
    await finished.finish()

    await create_missing(fleet.hub.client, map(as_manifest, setup))
    await suspend(fleet, steered, True)
    await steered.until("Suspended")
    await suspend(fleet, steered, False)
    await steered.finish()
    await delete_all((steered, finished))
    await fleet.ends_clean(reruns=1)


def as_manifest(obj):
    namespace, name = key_of(obj)
    named = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {field: obj[field] for field in ("apiVersion", "kind", "spec")} | {"metadata": named}
