"""Queues: their status, their policies, and what happens when one is wrong."""

import pytest

from multikueue.model import labels
from multikueue.model.conditions import find_condition
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    COHORT,
    JOB,
    LIMIT_RANGE,
    LOCAL_QUEUE,
    NAMESPACE,
    PRIORITY_CLASS,
    RESOURCE_FLAVOR,
    RUNTIME_CLASS,
    WORKLOAD,
    WORKLOAD_PRIORITY_CLASS,
)
from tests.agent.builders import GPU, quota
from tests.support.waiting import until


async def test_queues_report_what_waits_what_runs_and_what_is_borrowed(tenant):
    queue = await tenant.queue(1, cohortName=tenant.name)
    await tenant.queue(2, "lender", cohortName=tenant.name)
    await tenant.run("first", 3)
    await tenant.wait_in_line("second")

    for resource, name, extra in (
        (CLUSTER_QUEUE, queue, {"borrowed": "2"}),
        (LOCAL_QUEUE, "main", {}),
    ):
        status = (await tenant.has(resource, name, "status", "pendingWorkloads", value=1))["status"]
        assert (status["reservingWorkloads"], status["admittedWorkloads"]) == (1, 1)
        used = [{"name": tenant.name, "resources": [{"name": GPU, "total": "3"} | extra]}]
        assert status["flavorsUsage"] == status["flavorsReservation"] == used


async def test_a_job_sent_before_its_queues_exist_is_told_what_is_missing_at_each_step(tenant):
    async def both_say(text):
        for name in ("first", "second"):
            assert text in (await tenant.shows(name, "QuotaReserved", False))["message"]
        return True

    for name in ("first", "second"):
        assert (await tenant.wait_in_line(name))["reason"] == "Inadmissible"
    await both_say(f"LocalQueue {tenant.name}/main does not exist")

    late = f"{tenant.name}-late"
    await tenant.queue(0, resourceGroups=quota(late, 2))
    await until(lambda: both_say(f"ResourceFlavor {late} does not exist"))

    await tenant.add(RESOURCE_FLAVOR, late, {})
    await tenant.started("second")


async def test_more_quota_starts_a_waiting_job_and_less_evicts_none(tenant):
    queue = await tenant.queue(1)
    await tenant.wait_in_line("train", 2)

    await tenant.edit(CLUSTER_QUEUE, queue, spec={"resourceGroups": quota(tenant.name, 2)})
    running = await tenant.started("train")

    await tenant.edit(CLUSTER_QUEUE, queue, spec={"resourceGroups": quota(tenant.name, 0)})
    await tenant.wait_in_line("next")
    assert await tenant.get(JOB, "train") == running


async def test_a_strict_queue_lets_no_small_job_pass_a_large_one(tenant):
    await tenant.queue(3, queueingStrategy="StrictFIFO")
    await tenant.run("first", 2)
    await tenant.wait_in_line("large", 2)

    assert "its turn" in (await tenant.wait_in_line("small", 1))["message"]

    await tenant.delete(JOB, "large")
    await tenant.started("small")


async def test_a_job_starts_once_its_namespace_is_selected(tenant):
    await tenant.queue(1, namespaceSelector={"matchLabels": {"team": "vision"}})
    assert "does not select namespace" in (await tenant.wait_in_line("train"))["message"]

    await tenant.edit(NAMESPACE, tenant.name, metadata={"labels": {"team": "vision"}})
    await tenant.started("train")


@pytest.mark.parametrize("resource", [CLUSTER_QUEUE, LOCAL_QUEUE], ids=lambda each: each.kind)
async def test_hold_stops_admissions_and_drain_also_evicts(tenant, resource):
    queue = await tenant.queue(2)
    name = queue if resource is CLUSTER_QUEUE else "main"
    await tenant.run("first")

    await tenant.edit(resource, name, spec={"stopPolicy": "Hold"})
    await tenant.is_active(resource, name, "Stopped")
    assert (await tenant.wait_in_line("second"))["reason"] == "Inadmissible"
    assert not await tenant.is_suspended("first")

    await tenant.edit(resource, name, spec={"stopPolicy": "HoldAndDrain"})
    await tenant.shows("first", "Requeued", False, f"{resource.kind}Stopped")
    assert await tenant.is_suspended("first")

    await tenant.edit(resource, name, spec={"stopPolicy": "None"})
    await tenant.shows("first", "Requeued", reason=f"{resource.kind}Restarted")
    await tenant.started("first")
    await tenant.started("second")


async def test_a_deleted_cluster_queue_stays_until_its_jobs_end(tenant):
    queue = await tenant.queue(2)
    await tenant.run("train")
    await tenant.has(
        CLUSTER_QUEUE, queue, "metadata", "finalizers", value=[labels.IN_USE_FINALIZER]
    )

    await tenant.delete(CLUSTER_QUEUE, queue)
    await tenant.is_active(CLUSTER_QUEUE, queue, "Terminating")

    await tenant.finish("train")
    await tenant.gone(CLUSTER_QUEUE, queue)


@pytest.mark.parametrize(
    ("amount", "limits", "field"),
    [("lots", {}, "nominalQuota"), (1, {"lendingLimit": 2}, "lendingLimit")],
)
async def test_a_bad_cluster_queue_says_why_and_harms_no_other(tenant, amount, limits, field):
    groups = quota(tenant.name, amount, **limits)
    bad = await tenant.queue(0, "bad", cohortName=tenant.name, resourceGroups=groups)
    await tenant.queue(1, cohortName=tenant.name)

    active = await tenant.is_active(CLUSTER_QUEUE, bad, "Invalid")

    assert f"spec.resourceGroups[0].flavors[0].resources[0].{field}" in active["message"]
    assert field in (await tenant.wait_in_line("stuck", queue="bad"))["message"]
    await tenant.run("train")

    await tenant.edit(CLUSTER_QUEUE, bad, spec={"resourceGroups": quota(tenant.name, 1)})
    await tenant.started("stuck")


async def test_a_bad_edit_leaves_the_last_good_spec_in_force(tenant):
    async def fault():
        return find_condition(await tenant.get(CLUSTER_QUEUE, queue), "Invalid")

    async def is_mended():
        return await fault() is None

    queue = await tenant.queue(1)

    await tenant.edit(CLUSTER_QUEUE, queue, spec={"resourceGroups": quota(tenant.name, "-5")})
    assert "must not be negative" in (await until(fault))["message"]
    await tenant.run("train")

    await tenant.edit(CLUSTER_QUEUE, queue, spec={"resourceGroups": quota(tenant.name, 5)})
    await until(is_mended)


async def test_a_bad_cohort_is_reported_in_an_event(tenant):
    await tenant.add(COHORT, tenant.name, {"resourceGroups": quota("a", 1, borrowingLimit=1)})
    (message,) = await tenant.warnings(tenant.name, "default")
    assert "needs spec.parentName" in message


async def test_queues_under_a_cohort_cycle_spell_it_out(tenant):
    first, second = f"{tenant.name}-a", f"{tenant.name}-b"
    await tenant.add(COHORT, first, {"parentName": second})
    await tenant.add(COHORT, second, {"parentName": first})
    queue = await tenant.queue(1, cohortName=first)

    active = await tenant.is_active(CLUSTER_QUEUE, queue, "CohortCycle")
    assert f"{first} -> {second} -> {first}" in active["message"]


@pytest.mark.parametrize(
    "template",
    [
        {},
        {"spec": {"containers": "many"}},
        {"spec": {"containers": [{"resources": {"requests": {"cpu": "plenty"}}}]}},
    ],
)
async def test_an_unreadable_workload_says_why_and_blocks_nobody(tenant, template):
    await tenant.queue(1, queueingStrategy="StrictFIFO")
    await tenant.submit_bare("bad", podSets=[{"template": template}])

    why = await tenant.shows("bad", "QuotaReserved", False, "Inadmissible")

    assert why["message"].startswith("spec.podSets[0].template")
    await tenant.run("train")


async def test_a_job_that_can_have_no_workload_is_told_in_an_event(tenant):
    await tenant.queue(1)
    await tenant.submit("unreadable", marks={labels.MAX_EXEC_TIME: "soon"})
    await tenant.submit("refused", queue="Not_A_Queue")

    assert labels.MAX_EXEC_TIME in (await tenant.warnings("unreadable"))[0]
    assert "spec.queueName" in (await tenant.warnings("refused"))[0]

    await tenant.edit(JOB, "refused", metadata={"labels": {labels.QUEUE_NAME: "main"}})
    await tenant.started("refused")


async def test_limit_ranges_and_overhead_count_towards_quota(tenant):
    await tenant.queue(0, resourceGroups=quota(tenant.name, 2, "cpu"))
    await tenant.add(
        RUNTIME_CLASS, tenant.name, handler="vm", overhead={"podFixed": {"cpu": "250m"}}
    )
    await tenant.add(
        LIMIT_RANGE, "usual", {"limits": [{"type": "Container", "default": {"cpu": 2}}]}
    )
    await tenant.catch_up()

    await tenant.wait_in_line("train", 0, pod={"runtimeClassName": tenant.name})
    asked = [{"name": "main", "resources": {"cpu": "2250m"}}]
    await tenant.has(WORKLOAD, "train", "status", "resourceRequests", value=asked)

    await tenant.edit(
        LIMIT_RANGE, "usual", spec={"limits": [{"type": "Container", "default": {"cpu": 1}}]}
    )
    await tenant.started("train")
    (assigned,) = (await tenant.workload("train"))["status"]["admission"]["podSetAssignments"]
    assert assigned["resourceUsage"] == {"cpu": "1250m"}


async def test_a_job_waits_for_its_priority_class_and_follows_its_edits(tenant):
    high, higher = f"{tenant.name}-high", f"{tenant.name}-higher"
    await tenant.queue(1)
    await tenant.submit("train", marks={labels.PRIORITY_CLASS: high})
    assert await tenant.warnings("train") == [f"WorkloadPriorityClass {high} does not exist"]

    await tenant.add(WORKLOAD_PRIORITY_CLASS, high, value=10)
    running = await tenant.started("train")
    await tenant.has(WORKLOAD, "train", "spec", "priority", value=10)

    await tenant.edit(WORKLOAD_PRIORITY_CLASS, high, value=20)
    await tenant.has(WORKLOAD, "train", "spec", "priority", value=20)

    await tenant.add(WORKLOAD_PRIORITY_CLASS, higher, value=30)
    await tenant.edit(JOB, "train", metadata={"labels": {labels.PRIORITY_CLASS: higher}})
    await tenant.has(WORKLOAD, "train", "spec", "priority", value=30)
    assert (await tenant.get(JOB, "train"))["metadata"]["generation"] == running["metadata"][
        "generation"
    ]


async def test_the_pods_priority_class_puts_a_later_job_first(tenant):
    await tenant.add(PRIORITY_CLASS, tenant.name, value=7)
    await tenant.queue(1)
    await tenant.run("first")
    await tenant.wait_in_line("plain")
    await tenant.wait_in_line("urgent", pod={"priorityClassName": tenant.name})

    await tenant.finish("first")

    await tenant.started("urgent")
    assert await tenant.is_suspended("plain")


async def test_the_local_queue_that_has_used_less_goes_first(tenant):
    scope = {"admissionMode": "UsageBasedAdmissionFairSharing"}
    queue = await tenant.queue(1, admissionScope=scope)
    await tenant.add(LOCAL_QUEUE, "modest", {"clusterQueue": queue})
    await tenant.run("first")
    await tenant.wait_in_line("older")
    await tenant.wait_in_line("newer", queue="modest")

    async def consumed():
        status = (await tenant.get(LOCAL_QUEUE, "main"))["status"]
        return status.get("fairSharing", {}).get("admissionFairSharingStatus")

    assert GPU in (await until(consumed))["consumedResources"]
    await tenant.finish("first")

    await tenant.started("newer")
    assert await tenant.is_suspended("older")
