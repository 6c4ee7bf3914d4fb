"""A Job's way from submission to its end."""

import asyncio

import pytest

from multikueue.model import labels
from multikueue.model.conditions import conditions_of
from multikueue.model.resources import CLUSTER_QUEUE, JOB, LOCAL_QUEUE, WORKLOAD
from tests.agent.builders import GPU, quota
from tests.agent.tenant import TOLERATION
from tests.support.waiting import until

HELD = {"queue": None, "suspend": True, "marks": {labels.PREBUILT_WORKLOAD: "nothing"}}
RELEASE = {"labels": {labels.QUEUE_NAME: "main", labels.PREBUILT_WORKLOAD: None}}
STARTED_AT = "2026-01-01T00:00:00Z"


async def test_a_job_that_fits_is_started_on_its_flavor(tenant):
    queue = await tenant.queue(8)

    job = await tenant.run("train", 2, parallelism=3, pod={"nodeSelector": {"zone": "a"}})

    workload, template = await tenant.workload("train"), job["spec"]["template"]
    assert workload["metadata"]["labels"] == {labels.JOB_UID: job["metadata"]["uid"]}
    assert workload["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
    assigned = {"name": "main", "count": 3, "flavors": {GPU: tenant.name}}
    assert workload["status"]["admission"] == {
        "clusterQueue": queue,
        "podSetAssignments": [assigned | {"resourceUsage": {GPU: "6"}}],
    }
    assert template["spec"]["nodeSelector"] == {"zone": "a", "accelerator": "h100"}
    assert template["spec"]["tolerations"] == [TOLERATION]
    ours = {labels.POD_SET: "main", labels.LOCAL_QUEUE_NAME: "main"}
    assert template["metadata"]["labels"].items() >= ours.items()
    assert template["metadata"]["labels"][labels.CLUSTER_QUEUE_NAME] == queue
    assert template["metadata"]["annotations"] == {
        labels.WORKLOAD_NAME: workload["metadata"]["name"]
    }


@pytest.mark.parametrize(("succeeded", "reason"), [(True, "Succeeded"), (False, "Failed")])
async def test_a_job_waits_with_a_reason_until_another_ends(tenant, succeeded, reason):
    await tenant.queue(2)
    await tenant.run("first", 2)

    why = await tenant.wait_in_line("second")
    assert why["reason"] == "Pending"
    assert f"needs 1 {GPU}" in why["message"]
    assert (await tenant.get(JOB, "second"))["metadata"]["generation"] == 1

    await tenant.finish("first", succeeded=succeeded)
    await tenant.started("second")
    await tenant.shows("first", "Finished", reason=reason)


async def test_the_workload_of_a_copy_that_is_not_kept_is_deleted_when_it_ends(tenant):
    await tenant.queue(2)
    await tenant.run("copy", 2, notes={labels.NOT_KEPT: "true"})
    workload = await tenant.workload_name("copy")
    await tenant.wait_in_line("next")

    await tenant.finish("copy")
    await tenant.started("next")
    await tenant.gone(WORKLOAD, workload)
    await tenant.catch_up()
    assert await tenant.find(WORKLOAD, workload) is None
    assert not await tenant.is_suspended("copy")


async def test_each_of_many_alike_jobs_is_told_why_it_waits(tenant):
    await tenant.queue(0)
    reasons = await asyncio.gather(*(tenant.wait_in_line(f"job-{n}") for n in range(5)))
    assert all("allows at most 0" in each["message"] for each in reasons)


async def test_a_deleted_job_frees_its_quota_and_leaves_no_workload(tenant):
    await tenant.queue(1)
    await tenant.run("first")
    await tenant.wait_in_line("second")
    orphan = await tenant.workload_name("first")

    await tenant.delete(JOB, "first")

    await tenant.started("second")
    await tenant.gone(WORKLOAD, orphan)


async def test_a_held_copy_is_not_touched_until_one_patch_releases_it(tenant):
    await tenant.queue(1)
    await tenant.queue(1, "default")
    held = await tenant.submit("copy", **HELD)

    await tenant.catch_up()
    assert await tenant.get(JOB, "copy") == held

    await tenant.edit(JOB, "copy", metadata=RELEASE)
    await tenant.started("copy")


async def test_a_job_costs_four_writes_and_no_call_to_the_webhook(shared, tenant):
    async def costs():
        requests = await shared.metric("apiserver_request_total", "resource", "subresource", "verb")
        calls = await shared.metric("apiserver_admission_webhook_request_total", "name")
        for resource, subresource, verb in list(requests):
            if resource not in ("jobs", "workloads", "events") or verb in ("GET", "LIST", "WATCH"):
                del requests[resource, subresource, verb]
        return requests + calls

    await tenant.queue(1)
    await tenant.submit("copy", **HELD)
    before = await costs()

    await tenant.edit(JOB, "copy", metadata=RELEASE)
    await tenant.started("copy")
    await tenant.finish("copy")
    await tenant.shows("copy", "Finished")
    await tenant.has(LOCAL_QUEUE, "main", "status", "admittedWorkloads", value=0)

    the_tests_own = {("jobs", "", "PATCH"): 1, ("jobs", "status", "PATCH"): 1}
    spent = await costs() - before
    spent.subtract(the_tests_own)
    assert +spent == {
        ("workloads", "", "POST"): 1,
        ("workloads", "status", "PUT"): 2,
        ("jobs", "", "PATCH"): 1,
    }


async def test_a_deactivated_job_is_restored_and_runs_again_when_reactivated(tenant):
    await tenant.queue(1)
    own = {"nodeSelector": {"zone": "a"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}
    submitted = await tenant.submit("train", pod=own)
    await tenant.started("train")
    await tenant.report(JOB, "train", active=1, startTime=STARTED_AT)

    await tenant.set_active("train", False)

    await tenant.shows("train", "Evicted", reason="Deactivated")
    stopped = await tenant.stopped("train")
    assert stopped["spec"] == submitted["spec"]
    assert "startTime" not in stopped["status"]
    assert "admission" in (await tenant.workload("train"))["status"], "its pod is still there"

    await tenant.report(JOB, "train", active=0)
    await tenant.shows("train", "Admitted", False, "NoReservation")
    await tenant.shows("train", "Requeued", False, "Deactivated")

    await tenant.set_active("train", True)
    await tenant.started("train")
    await tenant.shows("train", "Requeued", reason="Reactivated")
    await tenant.shows("train", "Evicted", False, "QuotaReserved")


async def test_a_job_that_a_user_suspends_is_started_again(tenant):
    await tenant.queue(1)
    running = await tenant.run("train")
    await tenant.report(JOB, "train", startTime=STARTED_AT)

    await tenant.edit(JOB, "train", spec={"suspend": True})

    assert (await tenant.started("train"))["spec"] == running["spec"]


async def test_a_job_whose_workload_is_deleted_stops_and_queues_again(tenant):
    await tenant.queue(1)
    await tenant.run("first")
    await tenant.wait_in_line("second")

    await tenant.delete(WORKLOAD, await tenant.workload_name("first"))

    await tenant.started("second")
    await tenant.stopped("first")
    await tenant.shows("first", "QuotaReserved", False)


async def test_an_edit_of_a_waiting_job_changes_its_workload_in_place(tenant):
    await tenant.queue(2)
    await tenant.wait_in_line("train", parallelism=3)
    before = await tenant.workload("train")

    await tenant.edit(JOB, "train", spec={"parallelism": 2})

    await tenant.started("train")
    assert (await tenant.workload("train"))["metadata"]["uid"] == before["metadata"]["uid"]


async def test_a_running_job_that_grows_is_stopped_and_queued_at_its_new_size(tenant):
    await tenant.queue(2)
    await tenant.run("train", parallelism=2)

    await tenant.edit(JOB, "train", spec={"parallelism": 3})

    assert "needs 3" in (await tenant.shows("train", "QuotaReserved", False))["message"]
    assert "nodeSelector" not in (await tenant.stopped("train"))["spec"]["template"]["spec"]


async def test_a_waiting_job_can_move_to_another_queue_or_leave_and_return(tenant):
    await tenant.queue(0)
    await tenant.queue(1, "roomy")
    await tenant.wait_in_line("moves")
    await tenant.wait_in_line("leaves")

    await tenant.edit(JOB, "leaves", metadata={"labels": {labels.QUEUE_NAME: None}})
    await tenant.gone(WORKLOAD, await tenant.workload_name("leaves"))
    await tenant.edit(JOB, "moves", metadata={"labels": {labels.QUEUE_NAME: "roomy"}})
    await tenant.started("moves")

    await tenant.edit(JOB, "leaves", metadata={"labels": {labels.QUEUE_NAME: "main"}})
    await tenant.shows("leaves", "QuotaReserved", False)


async def test_a_partly_admitted_job_runs_smaller_and_gets_its_size_back(tenant):
    await tenant.queue(3)
    notes = {labels.MIN_PARALLELISM: "2", labels.COMPLETIONS_EQUAL_PARALLELISM: "true"}

    job = await tenant.run(
        "train", parallelism=5, completions=5, completionMode="Indexed", notes=notes
    )
    assert (job["spec"]["parallelism"], job["spec"]["completions"]) == (3, 3)

    await tenant.set_active("train", False)
    job = await tenant.stopped("train")
    assert (job["spec"]["parallelism"], job["spec"]["completions"]) == (5, 5)


async def test_pods_that_are_done_give_their_quota_back(tenant):
    await tenant.queue(3)
    await tenant.run("sweep", parallelism=3, completions=4)
    await tenant.wait_in_line("next")

    await tenant.report(JOB, "sweep", succeeded=2)

    await tenant.started("next")
    status = (await tenant.workload("sweep"))["status"]
    assert status["reclaimablePods"] == [{"name": "main", "count": 1}]


async def test_a_gated_job_waits_until_its_gate_is_lifted(tenant):
    await tenant.queue(1)
    why = await tenant.wait_in_line("train", notes={labels.ADMISSION_GATED_BY: "example.com/data"})
    assert why["reason"] == "AdmissionGated"

    await tenant.edit(JOB, "train", metadata={"annotations": {labels.ADMISSION_GATED_BY: None}})
    await tenant.started("train")


async def test_a_job_past_its_time_limit_is_deactivated(tenant):
    await tenant.queue(1)
    await tenant.submit("train", marks={labels.MAX_EXEC_TIME: "2"})

    await tenant.shows("train", "Evicted", reason="DeactivatedDueToMaximumExecutionTimeExceeded")

    await tenant.shows("train", "QuotaReserved", False)
    workload = await tenant.workload("train")
    assert workload["spec"]["active"] is False
    assert "accumulatedPastExecutionTimeSeconds" not in workload["status"]
    assert "DeactivationTarget" not in [each["type"] for each in conditions_of(workload)]
    assert await tenant.is_suspended("train")


async def test_time_from_earlier_runs_counts_towards_the_limit(tenant):
    queue = await tenant.queue(1)
    await tenant.run("train", marks={labels.MAX_EXEC_TIME: "1000"})
    await tenant.backdate("train", "Admitted", 600)
    await tenant.edit(CLUSTER_QUEUE, queue, spec={"stopPolicy": "HoldAndDrain"})
    await tenant.shows("train", "Admitted", False)
    await tenant.edit(CLUSTER_QUEUE, queue, spec={"stopPolicy": "None"})
    await tenant.started("train")

    await tenant.backdate("train", "Admitted", 600)

    await tenant.shows("train", "Evicted", reason="DeactivatedDueToMaximumExecutionTimeExceeded")


async def test_a_burst_never_runs_more_than_the_quota(tenant):
    await tenant.queue(0, resourceGroups=quota(tenant.name, 7))
    await asyncio.gather(*(tenant.submit(f"job-{n}", 1 + n % 3) for n in range(40)))
    done = set()

    async def finish_those_running():
        jobs = await tenant.client.items(JOB.path(tenant.name))
        running = {j["metadata"]["name"] for j in jobs if not j["spec"]["suspend"]} - done
        if sum(1 + int(name[4:]) % 3 for name in running) > 7:
            pytest.fail(f"too much runs at once: {running}")
        await asyncio.gather(*map(tenant.finish, running))
        done.update(running)
        return len(done) == 40

    await until(finish_those_running)
