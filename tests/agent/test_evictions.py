"""Preemption, admission checks and waitForPodsReady."""

import time

from multikueue.model import labels
from multikueue.model.conditions import condition, find_condition
from multikueue.model.objects import dig, format_time, parse_time
from multikueue.model.resources import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    COHORT,
    JOB,
    RESOURCE_FLAVOR,
    WORKLOAD,
    WORKLOAD_PRIORITY_CLASS,
)
from tests.agent.builders import quota
from tests.support.waiting import until

PAST_THE_TIMEOUT = 1801


async def checked_queue(tenant, gpus=1):
    await tenant.add(ADMISSION_CHECK, tenant.name, {"controllerName": "example.com/check"})
    active = condition("Active", True, "Ready", "", time.time())
    await tenant.report(ADMISSION_CHECK, tenant.name, conditions=[active])
    checks = {"admissionChecks": [{"name": tenant.name}]}
    queue = await tenant.queue(gpus, admissionChecksStrategy=checks)
    await tenant.is_active(CLUSTER_QUEUE, queue, "Ready")
    return queue


async def answer_check(tenant, name, state, **more):
    def amend(status):
        stamp = {"state": state, "lastTransitionTime": format_time(time.time())}
        status["admissionChecks"][0] |= stamp | more

    await tenant.shows(name, "QuotaReserved")
    await tenant.amend_status(name, amend)


async def test_a_preemptor_starts_only_when_its_victims_pods_are_gone(tenant):
    await tenant.add(WORKLOAD_PRIORITY_CLASS, tenant.name, value=10)
    await tenant.queue(1, preemption={"withinClusterQueue": "LowerPriority"})
    await tenant.run("victim")
    await tenant.report(JOB, "victim", active=1)
    await tenant.catch_up()

    why = await tenant.wait_in_line("urgent", marks={labels.PRIORITY_CLASS: tenant.name})

    assert "1 preempted workload" in why["message"]
    await tenant.shows("victim", "Evicted", reason="Preempted")
    await tenant.shows("victim", "Preempted", reason="InClusterQueue")
    await tenant.stopped("victim")
    await tenant.catch_up()
    assert await tenant.is_suspended("urgent")

    await tenant.report(JOB, "victim", active=0)
    await tenant.started("urgent")
    await tenant.shows("victim", "Requeued", reason="Preempted")

    await tenant.finish("urgent")
    await tenant.started("victim")
    await tenant.shows("victim", "Preempted", False, "QuotaReserved")
    evictions = (await tenant.workload("victim"))["status"]["schedulingStats"]["evictions"]
    assert evictions == [{"reason": "Preempted", "underlyingCause": "", "count": 1}]


async def test_a_victim_runs_again_on_another_flavors_nodes(tenant):
    spare = f"{tenant.name}-a100"
    await tenant.add(RESOURCE_FLAVOR, spare, {"nodeLabels": {"accelerator": "a100"}})
    groups = quota(tenant.name, 0)
    groups[0]["flavors"] += quota(spare, 1, lendingLimit=0)[0]["flavors"]
    await tenant.queue(0, cohortName=tenant.name, resourceGroups=groups)
    await tenant.queue(
        1, "owner", cohortName=tenant.name, preemption={"reclaimWithinCohort": "Any"}
    )
    borrower = await tenant.run("borrower")
    assert borrower["spec"]["template"]["spec"]["nodeSelector"] == {"accelerator": "h100"}

    await tenant.run("rightful", queue="owner")

    selector = ("spec", "template", "spec", "nodeSelector")
    moved = await tenant.has(JOB, "borrower", *selector, value={"accelerator": "a100"})
    assert "tolerations" not in moved["spec"]["template"]["spec"]


async def test_an_evicted_bare_workload_keeps_its_quota_until_it_is_deleted(tenant):
    await tenant.queue(1, preemption={"withinClusterQueue": "LowerPriority"})
    await tenant.submit_bare("victim")
    await tenant.shows("victim", "Admitted")
    await tenant.submit_bare("urgent", priority=1)
    await tenant.shows("victim", "Evicted")
    await tenant.shows("urgent", "QuotaReserved", False)

    await tenant.delete(WORKLOAD, "victim")
    await tenant.shows("urgent", "Admitted")


async def test_fair_sharing_takes_from_the_largest_borrower_and_reports_shares(spare, guest):
    async with spare.agent("--fair-sharing"):
        await guest.add(COHORT, guest.name, {"resourceGroups": quota(guest.name, 2)})
        await guest.add(COHORT, f"{guest.name}-inner", {"parentName": guest.name})
        reclaim = {"reclaimWithinCohort": "Any"}
        await guest.queue(0, cohortName=f"{guest.name}-inner", preemption=reclaim)
        late = await guest.queue(0, "late", cohortName=guest.name, preemption=reclaim)
        for name in ("older", "newer"):
            await guest.run(name)

        await guest.run("fair", queue="late")

        await guest.shows("newer", "Preempted", reason="InCohortFairSharing")
        assert not await guest.is_suspended("older")
        share = ("status", "fairSharing", "weightedShare")
        await guest.has(CLUSTER_QUEUE, late, *share, value=500)
        await guest.has(COHORT, f"{guest.name}-inner", *share, value=500)


async def test_a_job_starts_when_its_check_is_ready_with_the_checks_additions(tenant):
    await checked_queue(tenant)
    await tenant.submit("train")
    await tenant.shows("train", "QuotaReserved")
    await tenant.catch_up()
    assert await tenant.is_suspended("train")
    assert find_condition(await tenant.workload("train"), "Admitted") is None

    updates = [{"name": "main", "nodeSelector": {"pool": "new"}, "annotations": {"ticket": "7"}}]
    await answer_check(tenant, "train", "Ready", podSetUpdates=updates)

    template = (await tenant.started("train"))["spec"]["template"]
    assert template["spec"]["nodeSelector"] == {"accelerator": "h100", "pool": "new"}
    assert template["metadata"]["annotations"]["ticket"] == "7"


async def test_a_check_that_contradicts_the_flavor_fails_the_start_and_frees_the_quota(tenant):
    await checked_queue(tenant)
    await tenant.submit("train")
    updates = [{"name": "main", "nodeSelector": {"accelerator": "t4"}}]

    await answer_check(tenant, "train", "Ready", podSetUpdates=updates)

    assert "'t4'" in (await tenant.shows("train", "Finished", reason="FailedToStart"))["message"]
    await tenant.submit("next")
    await tenant.shows("next", "QuotaReserved")


async def test_a_start_that_the_api_server_calls_invalid_fails(tenant):
    await checked_queue(tenant)
    await tenant.submit("train")
    updates = [{"name": "main", "labels": {"not a label": "x"}}]

    await answer_check(tenant, "train", "Ready", podSetUpdates=updates)

    failure = await tenant.shows("train", "Finished", reason="FailedToStart")
    assert "not a label" in failure["message"]


async def test_a_check_that_asks_for_a_retry_frees_the_quota_during_its_delay(tenant):
    await checked_queue(tenant)
    await tenant.submit("train")

    await answer_check(tenant, "train", "Retry", requeueAfterSeconds=3600)

    await tenant.shows("train", "Requeued", False, "AdmissionCheck")
    await tenant.submit("next")
    await tenant.shows("next", "QuotaReserved")
    status = (await tenant.workload("train"))["status"]
    assert parse_time(status["requeueState"]["requeueAt"]) > time.time() + 3000
    assert [(c["state"], c["retryCount"]) for c in status["admissionChecks"]] == [("Pending", 1)]

    await tenant.delete(JOB, "next")
    await tenant.end_backoff("train")
    await tenant.shows("train", "Requeued", reason="BackoffFinished")
    await tenant.shows("train", "QuotaReserved")


async def test_a_rejected_job_is_deactivated_and_can_be_reactivated(tenant):
    await checked_queue(tenant)
    await tenant.submit("train")

    await answer_check(tenant, "train", "Rejected", message="no capacity")

    evicted = await tenant.shows("train", "Evicted", reason="DeactivatedDueToAdmissionCheck")
    assert "no capacity" in evicted["message"]
    await tenant.shows("train", "QuotaReserved", False)

    await tenant.set_active("train", True)
    await answer_check(tenant, "train", "Ready")
    await tenant.started("train")


async def test_holding_a_queue_cancels_a_reservation_without_an_eviction(tenant):
    queue = await checked_queue(tenant)
    await tenant.submit("train")
    await tenant.shows("train", "QuotaReserved")

    await tenant.edit(CLUSTER_QUEUE, queue, spec={"stopPolicy": "Hold"})

    await tenant.shows("train", "QuotaReserved", False, "Inadmissible")
    assert find_condition(await tenant.workload("train"), "Evicted") is None


async def test_pods_that_do_not_start_are_evicted_with_a_doubling_backoff(tenant):
    await tenant.queue(1)
    await tenant.submit("train")

    for count, delay in ((1, 60), (2, 120)):
        await tenant.started("train")
        await tenant.backdate("train", "Admitted", PAST_THE_TIMEOUT)

        await tenant.shows("train", "Requeued", False, "PodsReadyTimeout")
        evicted = await tenant.shows("train", "Evicted", reason="PodsReadyTimeout")
        state = (await tenant.workload("train"))["status"]["requeueState"]
        assert state["count"] == count
        waits = parse_time(state["requeueAt"]) - parse_time(evicted["lastTransitionTime"])
        assert waits in (delay, delay + 1)
        assert await tenant.is_suspended("train")
        await tenant.end_backoff("train")


async def test_ready_pods_are_safe_until_they_fail_to_recover(tenant):
    await tenant.queue(1)
    await tenant.run("train")
    await tenant.report(JOB, "train", active=1, ready=1)
    await tenant.shows("train", "PodsReady", reason="Started")
    await tenant.backdate("train", "Admitted", PAST_THE_TIMEOUT)

    await tenant.report(JOB, "train", ready=0)
    await tenant.shows("train", "PodsReady", False, "WaitForRecovery")
    await tenant.report(JOB, "train", ready=1)
    await tenant.shows("train", "PodsReady", reason="Recovered")
    await tenant.report(JOB, "train", ready=0, active=0)
    await tenant.shows("train", "PodsReady", False, "WaitForRecovery")
    await tenant.backdate("train", "PodsReady", PAST_THE_TIMEOUT)

    await tenant.shows("train", "PodsReady", False, "WaitForStart")
    (eviction,) = (await tenant.workload("train"))["status"]["schedulingStats"]["evictions"]
    assert eviction == {
        "reason": "PodsReadyTimeout",
        "underlyingCause": "WaitForRecovery",
        "count": 1,
    }


async def test_a_job_that_never_starts_is_deactivated_after_its_retries(spare, guest):
    wait = {"timeoutSeconds": 1, "backoffLimitCount": 1, "backoffBaseSeconds": 1}
    async with spare.agent(waitForPodsReady=wait):
        await guest.queue(1)
        await guest.submit("train")

        await guest.shows("train", "Evicted", reason="DeactivatedDueToRequeuingLimitExceeded")

        async def released():
            workload = await guest.workload("train")
            return None if dig(workload, "status", "admission") else workload

        status = (await until(released))["status"]
        assert "requeueState" not in status
        reasons = {each["reason"]: each["count"] for each in status["schedulingStats"]["evictions"]}
        assert reasons == {"PodsReadyTimeout": 1, "Deactivated": 1}


async def test_block_admission_admits_one_at_a_time_until_its_pods_are_ready(spare, guest):
    async with spare.agent(waitForPodsReady={"blockAdmission": True}):
        await guest.queue(2)
        # The Job controller leaves this Job's status to the test.
        await guest.run("first", managedBy="example.com/test")

        assert (await guest.wait_in_line("second"))["reason"] == "Waiting"

        await guest.report(JOB, "first", active=1, ready=1)
        await guest.started("second")
