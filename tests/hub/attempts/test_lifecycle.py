"""A job's status on the hub, and what is left on the workers when it ends or is deleted."""

import asyncio

import pytest

from multikueue.model import labels
from multikueue.model.conditions import conditions_of
from multikueue.model.objects import dig
from multikueue.model.resources import JOB, NAMESPACE, POD, WORKLOAD
from tests.hub.checked_fleet import HUB
from tests.support.waiting import until


async def until_status(job, **counts):
    async def reached():
        status = (await job.read())["status"]
        assert {name: status.get(name, 0) for name in counts} == counts
        return status

    return await until(reached)


async def assert_kubernetes_accepts(fleet, team, job):
    """A real API server validates the status of a Job that another controller manages."""
    client, ours = fleet.clients["aks"], await job.read()
    spec = {name: value for name, value in ours["spec"].items() if name != "selector"}
    spec["template"]["metadata"] = {}
    twin = {"metadata": {"name": "twin"}, "spec": spec | {"managedBy": "example.invalid/test"}}
    twin = await client.create(JOB.path(team.name), twin)
    await client.replace(JOB.path(team.name, "twin", "status"), twin | {"status": ours["status"]})
    await client.delete(JOB.path(team.name, "twin"))


@pytest.mark.parametrize(
    ("succeed", "conditions", "reason"),
    [
        (True, ["SuccessCriteriaMet", "Complete"], "Succeeded"),
        (False, ["FailureTarget", "Failed"], "Failed"),
    ],
)
async def test_the_hub_shows_the_workers_status_and_kubernetes_finds_it_valid(
    fleet, succeed, conditions, reason
):
    team = await fleet.team(gke=2)
    job = await team.submit(parallelism=2, completions=2)
    started = (await until_status(job, active=2, ready=2))["startTime"]
    await assert_kubernetes_accepts(fleet, team, job)
    await job.end_pods()
    await until_status(job, active=1, succeeded=1)

    await job.finish(succeed=succeed)
    status = await until_status(job, active=0, succeeded=1 + succeed, failed=1 - succeed)
    assert [each["type"] for each in status["conditions"]] == conditions
    assert (status["startTime"], "completionTime" in status) == (started, succeed)
    await assert_kubernetes_accepts(fleet, team, job)
    assert conditions_of(await job.workload())[-1]["reason"] == reason
    await team.until_nothing_is_held()


@pytest.mark.long
async def test_a_finished_copy_and_its_logs_stay_for_keep_remote_and_no_longer(own_fleet):
    fleet = await own_fleet("--keep-remote", "1h")
    team = await fleet.team(gke=1)
    job = await team.submit("train", seconds=0)
    await job.until("Complete")
    await (await team.submit(seconds=0)).until("Complete")  # the copy holds no quota
    assert "exited with code 0" in await fleet.kubectl("logs", "-n", team.name, "job/train")

    await fleet.hub.process.stop()
    fleet.hub.process.argv += ["--keep-remote", "5s"]
    await fleet.hub.process.start()
    await team.until_nothing_is_held()
    await job.until("Complete", on="gke")


async def test_a_time_to_live_deletes_the_job_on_the_hub_and_is_not_copied(fleet):
    team = await fleet.team(gke=2)
    brief = await team.submit("brief", ttlSecondsAfterFinished=1)
    lasting = await team.submit("lasting", ttlSecondsAfterFinished=3600)
    await brief.until("Running")
    assert "ttlSecondsAfterFinished" not in (await brief.copies())["gke"]["spec"]
    await lasting.finish()
    await brief.end_pods()

    async def only_lasting_is_left():
        return [
            j["metadata"]["name"] for j in await fleet.hub.client.items(JOB.path(team.name))
        ] == ["lasting"]

    await until(only_lasting_is_left)
    await team.until_nothing_is_held()


async def test_a_job_deleted_on_the_hub_takes_its_copy_workload_and_pods_and_frees_quota(fleet):
    team = await fleet.team(2, gke=2)
    job = await team.submit(parallelism=2)
    await job.running_pods(2)
    assert [kind for _, kind, _ in await team.held()] == ["Job", "Workload", "Pod", "Pod"]
    await job.delete()
    await team.until_nothing_is_held()
    await (await team.submit(cpu=2)).until("Running")


async def test_a_job_deleted_while_its_worker_is_away_is_removed_when_the_worker_returns(
    relayed_fleet,
):
    fleet, relay = await relayed_fleet("gke")
    team = await fleet.team(1, onprem=1, gke=1)
    job = await team.submit(clusters="gke")
    await job.running_pods()
    await relay.cut()
    await fleet.until_health("gke", False)
    await job.delete()
    await relay.mend()
    await team.until_nothing_is_held()


async def test_a_job_deleted_and_made_again_at_once_runs_as_the_new_job(fleet):
    team = await fleet.team(gke=4)
    job = await team.submit("again")
    await job.until("Running")
    for _ in range(4):  # at whatever step of its dispatch each one has reached
        await job.delete()
        job = await team.submit("again")
    await job.until("Running")
    copy = await fleet.clients["gke"].get(job.path)
    assert copy["metadata"]["labels"][labels.ORIGIN_UID] == job.uid
    await job.finish()
    assert await job.attempts() == [("gke", "Succeeded")]
    await team.until_nothing_is_held()


async def test_deleting_a_namespace_on_the_hub_stops_its_jobs(fleet):
    team = await fleet.team(gke=1)
    running, waiting = await team.submit(), await team.submit()
    await running.running_pods()
    for job in (running, waiting):
        fleet.checker.deleted(await job.read())
    await fleet.hub.client.delete(NAMESPACE.path(name=team.name))
    await team.until_nothing_is_held()


async def test_a_settled_fleet_makes_no_writes(fleet):
    team = await fleet.team(gke=1)
    running, waiting, _ = await team.submit(), await team.submit(), await team.submit(cpu=9)
    await until_status(running, ready=1)
    await waiting.until("Waiting", saying="cluster gke")

    async def versions():
        # The hub numbers all its writes in one sequence, which a list shows.
        hub = (await fleet.clients[HUB].get(JOB.path(team.name)))["metadata"]["resourceVersion"]
        lists = [await fleet.clients["gke"].items(r.path(team.name)) for r in (JOB, WORKLOAD, POD)]
        return hub, [dig(obj, "metadata", "resourceVersion") for each in lists for obj in each]

    async def quiet_for_two_health_probes():
        before = await versions()
        await asyncio.sleep(4.5)
        return await versions() == before

    await asyncio.sleep(0.5)
    await until(quiet_for_two_health_probes, seconds=30)
