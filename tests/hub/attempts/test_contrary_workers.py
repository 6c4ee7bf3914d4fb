"""Workers that do not do as predicted: they stall, refuse, delete or preempt."""

import pytest

from multikueue.model import labels
from multikueue.model.conditions import condition, find_condition
from multikueue.model.objects import labels_of
from multikueue.model.resources import ADMISSION_CHECK, JOB, POD, WORKLOAD
from tests.hub.builders import HIGH, queue
from tests.support.names import unique
from tests.support.waiting import until

PREEMPTS = {"withinClusterQueue": "LowerPriority"}
SENT_DIRECTLY = {f"{labels.POD_SET_PREFIX}note": "any"}  # and not by ticket


async def queue_that_never_admits(fleet, cluster, cpu):
    """It reserves quota, and then waits for capacity that never comes."""
    name = unique("capacity")
    await fleet.create(cluster, ADMISSION_CHECK, name, {"controllerName": "example.invalid/slow"})
    active = condition("Active", True, "Active", "", 0)
    path = ADMISSION_CHECK.path(name=name, subresource="status")
    await fleet.clients[cluster].patch(path, {"status": {"conditions": [active]}})
    return queue(cpu, admissionChecksStrategy={"admissionChecks": [{"name": name}]})


@pytest.mark.long
async def test_a_stuck_copy_is_withdrawn_if_another_worker_can_take_it_and_else_stays(own_fleet):
    fleet = await own_fleet()
    team = await fleet.team(onprem=await queue_that_never_admits(fleet, "onprem", 2), gke=0)
    first, second = [
        await team.submit(name, pod_notes=SENT_DIRECTLY) for name in ("first", "second")
    ]
    for job in (first, second):
        await job.until("Starting", on="onprem", saying="admission checks")

    async def once_its_controller_has_written():
        found = (await second.copies())["onprem"]
        return found if found["status"].get("conditions") else None

    copy = await until(once_its_controller_has_written)

    await team.edit_queue("gke", 1)
    await first.until("Running", on="gke")
    assert await first.attempts() == [("onprem", "Withdrawn"), ("gke", "Running")]
    assert await second.attempts() == [("onprem", "Starting")]
    assert await second.copies() == {"onprem": copy}

    await first.finish()
    await second.until("Running", on="gke")
    await second.finish()
    await team.until_nothing_is_held()


async def test_someone_elses_job_of_that_name_is_untouched_and_ours_runs_elsewhere(fleet):
    team = await fleet.team(onprem=1, gke=0)
    unqueued = {labels.QUEUE_NAME: None}
    await team.submit_locally("onprem", "train", marks=unqueued)

    async def at_rest():
        found = await fleet.clients["onprem"].get(JOB.path(team.name, "train"))
        return find_condition(found, "Suspended") and found

    theirs = await until(at_rest)
    job = await team.submit("train")
    await job.until("Waiting", saying="another Job of this name")
    await team.edit_queue("gke", 1)
    assert (await job.finish())["cluster"] == "gke"
    await job.delete()
    await until(lambda: holds_only(team, ("onprem", "Job", "train")))
    assert await at_rest() == theirs


async def holds_only(team, *objects):
    return await team.held() == list(objects)


async def test_a_field_that_every_worker_refuses_fails_the_job_with_their_message(fleet):
    team = await fleet.team(1, onprem=1, gke=1)
    job = await team.submit(pod={"warmStart": True})
    await job.until("Failed", saying='unknown field "spec.template.spec.warmStart"')
    assert find_condition(await job.read(), "Failed")["reason"] == "InvalidOnEveryCluster"
    assert await team.held() == []
    await job.delete()  # the checker expects each result to come from a run
    await (await team.submit()).until("Running")


async def test_a_copy_that_someone_deletes_is_retried_once_its_pods_are_gone(fleet):
    team = await fleet.team(1, gke=2)
    job = await team.submit(stop_seconds=1)
    await job.running_pods()
    await fleet.clients["gke"].delete(job.path)
    await until(lambda: has_attempts(job, ("gke", "Deleted"), ("gke", "Running")))
    assert labels_of((await job.copies())["gke"])[labels.ATTEMPT] == "2"
    await job.finish()


async def has_attempts(job, *attempts):
    assert await job.attempts() == list(attempts)
    return True


async def test_a_job_whose_copy_is_deleted_again_and_again_fails_and_frees_its_quota(fleet):
    team = await fleet.team(1, gke=1)
    job = await team.submit()
    for deleted in range(5):
        await until(
            lambda n=deleted: has_attempts(job, *[("gke", "Deleted")] * n, ("gke", "Running"))
        )
        await fleet.clients["gke"].delete(job.path)
    await job.until("Failed", saying="deleted 5 times")
    await job.delete()  # the checker expects each result to come from a run
    await team.until_nothing_is_held()
    await (await team.submit()).until("Running")


async def test_a_job_that_a_local_one_preempts_shows_nothing_active_and_goes_where_room_is(fleet):
    team = await fleet.team(onprem=queue(1, preemption=PREEMPTS), gke=0)
    job = await team.submit("ours")
    await job.running_pods()
    await team.submit_locally("onprem", "theirs", priority=HIGH)

    async def waits_with_nothing_active():
        status, summary = (await job.read())["status"], await job.summary()
        assert summary["state"] != "Running" and "cluster onprem" in summary["reason"]
        return not (status.get("active") or status.get("ready"))

    await until(waits_with_nothing_active)
    await team.edit_queue("gke", 1)
    await job.until("Running", on="gke")
    await job.finish()
    assert await job.attempts() == [("onprem", "Withdrawn"), ("gke", "Succeeded")]
    assert (await job.read())["status"].get("failed", 0) == 0


async def test_a_preempted_job_with_completed_work_stays_on_its_cluster(fleet):
    team = await fleet.team(onprem=queue(2, preemption=PREEMPTS), gke=0)
    worked = await team.submit("worked", completions=2)
    await worked.end_pods()
    await until(lambda: has_succeeded_pods(worked))
    fresh = await team.submit("fresh")
    await fresh.running_pods()
    await team.edit_queue("gke", 2)

    await team.submit_locally("onprem", "theirs", cpu=2, priority=HIGH)
    await fresh.until("Running", on="gke")
    assert await worked.attempts() == [("onprem", "Starting")]
    await fleet.clients["onprem"].delete(JOB.path(team.name, "theirs"))
    await worked.finish()
    assert await worked.attempts() == [("onprem", "Succeeded")]


async def has_succeeded_pods(job):
    return (await job.read())["status"].get("succeeded")


async def test_an_urgent_job_that_could_preempt_on_every_worker_does_so_on_one(fleet):
    preempting = queue(1, preemption=PREEMPTS)
    team = await fleet.team(onprem=preempting, gke=preempting, aks=preempting)
    for cluster in fleet.workers:
        await team.submit_locally(cluster, "local")

    async def all_run():
        return len(await team.held(POD)) == 3

    await until(all_run)
    urgent = await team.submit("urgent", priority=HIGH)
    chosen = (await urgent.until("Running"))["cluster"]
    evicted = [
        cluster
        for cluster, worker in fleet.workers.items()
        for workload in await worker.client.items(WORKLOAD.path(team.name))
        if find_condition(workload, "Evicted")
    ]
    assert evicted == [chosen]


async def test_a_job_past_its_execution_limit_stays_off_until_it_is_activated(fleet):
    team = await fleet.team(onprem=1, gke=1)
    job = await team.submit(marks={labels.MAX_EXEC_TIME: "1"})
    await job.until("Suspended", saying="maximum execution time")
    assert (await job.workload())["spec"]["active"] is False
    assert len(await job.attempts()) == 1
    await team.until_nothing_is_held()
