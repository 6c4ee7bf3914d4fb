"""The ProvisioningRequest check. These tests play the autoscaler."""

import asyncio
import time

import pytest

from multikueue.agent.core.controller import Controller
from multikueue.agent.core.provisioning.provisioner import PROVISIONING
from multikueue.agent.install import install_crds
from multikueue.agent.runner import Runner
from multikueue.agent.settings import Settings
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient
from multikueue.model import labels
from multikueue.model.conditions import condition, find_condition
from multikueue.model.kueue.provisioning import CLASS_NAME, CONSUMES, CONTROLLER
from multikueue.model.labels import PROVISIONING_PREFIX
from multikueue.model.objects import parse_time
from multikueue.model.resources import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    JOB,
    POD_TEMPLATE,
    PROVISIONING_CONFIG,
    PROVISIONING_REQUEST,
    WORKLOAD,
)
from multikueue.sandbox.autoscaler.machines import QUEUED, RESIZE_REQUEST
from multikueue.sandbox.manifests import create_missing
from tests.agent.builders import GPU, manifest, template
from tests.agent.tenant import TOLERATION
from tests.support.flex_start import check_objects
from tests.support.waiting import until


@pytest.fixture(scope="module", autouse=True)
async def _autoscaler_crd(shared):
    await install_crds(shared.client, [PROVISIONING_REQUEST])


async def flex_queue(tenant, gpus=8, **config):
    await create_missing(tenant.client, check_objects(tenant.name, **config))
    checks = {"admissionChecks": [{"name": tenant.name}]}
    queue = await tenant.queue(gpus, admissionChecksStrategy=checks)
    await tenant.is_active(CLUSTER_QUEUE, queue, "Ready")


async def request_of(tenant, name, attempt=1, *, other_than=None):
    full = f"{await tenant.workload_name(name)}-{tenant.name}-{attempt}"

    async def made():
        request = await tenant.get(PROVISIONING_REQUEST, full)
        assert not other_than or request["metadata"]["uid"] != other_than["metadata"]["uid"]
        return request

    return await until(made)


async def answer(tenant, request, *kinds, holds=True):
    conditions = [condition(kind, holds, kind, f"it says {kind}", time.time()) for kind in kinds]
    details = {"ResizeRequestName": "resize-7"}
    name = request["metadata"]["name"]
    await tenant.report(
        PROVISIONING_REQUEST, name, conditions=conditions, provisioningClassDetails=details
    )


async def check_says(tenant, name, text):
    async def said():
        (check,) = (await tenant.workload(name))["status"]["admissionChecks"]
        assert text in check["message"], check
        return check

    await tenant.shows(name, "QuotaReserved")
    return await until(said)


async def until_nothing_is_requested(tenant):
    async def empty():
        paths = (resource.path(tenant.name) for resource in (PROVISIONING_REQUEST, POD_TEMPLATE))
        return not any([await tenant.client.items(path) for path in paths])

    await until(empty)


async def test_a_job_starts_on_the_nodes_that_were_provisioned_for_it(tenant):
    await flex_queue(tenant, parameters={"maxRunDurationSeconds": "600", "zone": "a"})
    notes = {f"{PROVISIONING_PREFIX}maxRunDurationSeconds": "60"}
    await tenant.submit("train", 2, parallelism=3, notes=notes)

    request = await request_of(tenant, "train")
    name = request["metadata"]["name"]
    assert request["spec"] == {
        "provisioningClassName": QUEUED,
        "parameters": {"maxRunDurationSeconds": "60", "zone": "a"},
        "podSets": [{"podTemplateRef": {"name": f"ppt-{name}-main"}, "count": 3}],
    }
    pod = (await tenant.get(POD_TEMPLATE, f"ppt-{name}-main"))["template"]["spec"]
    assert (pod["nodeSelector"], pod["tolerations"]) == ({"accelerator": "h100"}, [TOLERATION])
    assert pod["containers"][0]["resources"]["requests"] == {GPU: "2"}

    await answer(tenant, request, "Provisioned", holds=False)
    assert (await check_says(tenant, "train", "it says Provisioned"))["state"] == "Pending"
    assert await tenant.is_suspended("train")

    await answer(tenant, request, "Provisioned")
    started = (await tenant.started("train"))["spec"]["template"]
    assert started["spec"]["nodeSelector"] == {"accelerator": "h100", RESIZE_REQUEST: "resize-7"}
    assert started["metadata"]["annotations"].items() >= {(CONSUMES, name), (CLASS_NAME, QUEUED)}

    await tenant.finish("train")
    await until_nothing_is_requested(tenant)


async def test_a_job_takes_over_the_request_of_its_prebuilt_workload(tenant):
    await flex_queue(tenant)
    job = await tenant.submit("train", marks={labels.PREBUILT_WORKLOAD: "ticket"})
    await tenant.delete(JOB, "train")
    pod = {"spec": job["spec"]["template"]["spec"]}
    await tenant.submit_bare("ticket", podSets=[{"template": pod}])
    request = await request_of(tenant, "ticket")
    await answer(tenant, request, "Provisioned")
    await tenant.shows("ticket", "Admitted")

    started = await tenant.run("train", marks={labels.PREBUILT_WORKLOAD: "ticket"})

    assert started["spec"]["template"]["spec"]["nodeSelector"][RESIZE_REQUEST] == "resize-7"
    await tenant.catch_up()
    assert (await request_of(tenant, "ticket"))["metadata"]["uid"] == request["metadata"]["uid"]


async def test_deleting_a_workload_cancels_its_request_with_no_garbage_collector(tenant):
    await flex_queue(tenant)
    await tenant.submit_bare("ticket")
    await request_of(tenant, "ticket")

    await tenant.delete(WORKLOAD, "ticket")

    await until_nothing_is_requested(tenant)


@pytest.mark.parametrize("setback", [["Failed"], ["Provisioned", "BookingExpired"]])
async def test_a_setback_is_retried_after_a_doubling_delay_until_the_limit(tenant, setback):
    retries = {"backoffLimitCount": 2, "backoffBaseSeconds": 1000, "backoffMaxSeconds": 9000}
    await flex_queue(tenant, retryStrategy=retries)
    await tenant.submit("train")

    for attempt, delay in ((1, 1000), (2, 2000)):
        await answer(tenant, await request_of(tenant, "train", attempt), *setback)
        requeued = await tenant.shows("train", "Requeued", False, "AdmissionCheck")
        assert f"it says {setback[-1]}" in requeued["message"]
        await until_nothing_is_requested(tenant)
        workload = await tenant.workload("train")
        evicted = find_condition(workload, "Evicted")["lastTransitionTime"]
        due = workload["status"]["requeueState"]["requeueAt"]
        assert parse_time(due) - parse_time(evicted) == delay
        await tenant.end_backoff("train")

    await answer(tenant, await request_of(tenant, "train", 3), *setback)
    await tenant.shows("train", "Evicted", reason="DeactivatedDueToAdmissionCheck")
    assert (await tenant.get(JOB, "train"))["metadata"]["generation"] == 1


async def test_a_bare_workload_whose_request_failed_is_evicted_and_left_to_its_maker(tenant):
    await flex_queue(tenant, retryStrategy={"backoffBaseSeconds": 0})
    await tenant.submit_bare("ticket")

    await answer(tenant, await request_of(tenant, "ticket"), "Failed")

    await tenant.shows("ticket", "Evicted", reason="AdmissionCheck")
    await tenant.catch_up()
    await until_nothing_is_requested(tenant)
    await tenant.shows("ticket", "QuotaReserved")


async def test_a_running_job_outlasts_its_booking_and_its_config_but_not_its_nodes(tenant):
    await flex_queue(tenant)
    await tenant.submit("train")
    request = await request_of(tenant, "train")
    await answer(tenant, request, "Provisioned")
    started = await tenant.started("train")

    await answer(tenant, request, "Provisioned", "BookingExpired")
    await tenant.catch_up()
    await tenant.delete(PROVISIONING_CONFIG, tenant.name)
    await tenant.is_active(ADMISSION_CHECK, tenant.name, "BadParametersRef")
    assert await tenant.get(JOB, "train") == started

    await answer(tenant, request, "Provisioned", "BookingExpired", "CapacityRevoked")
    evicted = await tenant.shows("train", "Evicted", reason="DeactivatedDueToAdmissionCheck")
    assert "it says CapacityRevoked" in evicted["message"]
    assert "nodeSelector" not in (await tenant.stopped("train"))["spec"]["template"]["spec"]
    await until_nothing_is_requested(tenant)


async def test_a_job_that_queues_again_does_not_start_on_its_old_request(tenant):
    await flex_queue(tenant)
    await tenant.submit("train")
    old = await request_of(tenant, "train")
    name = old["metadata"]["name"]
    await tenant.edit(PROVISIONING_REQUEST, name, metadata={"finalizers": ["example.com/slow"]})
    await answer(tenant, old, "Provisioned")
    await tenant.started("train")

    await tenant.set_active("train", False)
    await tenant.shows("train", "QuotaReserved", False)
    await tenant.set_active("train", True)
    await tenant.shows("train", "QuotaReserved")
    await tenant.edit(PROVISIONING_REQUEST, name, metadata={"finalizers": None})

    await request_of(tenant, "train", other_than=old)
    assert await tenant.is_suspended("train")


async def test_a_pending_request_is_replaced_when_its_config_changes(tenant):
    await flex_queue(tenant)
    await tenant.submit_bare("ticket")
    old = await request_of(tenant, "ticket")

    await tenant.edit(PROVISIONING_CONFIG, tenant.name, spec={"parameters": {"zone": "b"}})

    new = await request_of(tenant, "ticket", other_than=old)
    assert new["spec"]["parameters"] == {"zone": "b"}


async def test_a_job_that_uses_no_managed_resource_needs_no_request(tenant):
    await flex_queue(tenant, managedResources=["google.com/tpu"])
    await tenant.run("train")
    assert await tenant.client.items(PROVISIONING_REQUEST.path(tenant.name)) == []


@pytest.mark.parametrize(
    ("policy", "counts"),
    [
        (None, [1, 2, 4]),
        ("IdenticalPodTemplates", [3, 4]),
        ("IdenticalWorkloadSchedulingRequirements", [7]),
    ],
)
async def test_pod_sets_with_managed_resources_are_merged_by_the_policy(tenant, policy, counts):
    await flex_queue(tenant, managedResources=[GPU], podSetMergePolicy=policy)
    pod_sets = [
        {"name": "driver", "count": 8, "template": template(0)},
        {"name": "a", "count": 1, "template": template()},
        {"name": "b", "count": 2, "template": template()},
        {"name": "c", "count": 4, "template": template(hostname="other")},
    ]
    await tenant.submit_bare("ticket", podSets=pod_sets)

    request = await request_of(tenant, "ticket")
    assert [each["count"] for each in request["spec"]["podSets"]] == counts

    await answer(tenant, request, "Provisioned")
    await tenant.shows("ticket", "Admitted")
    (check,) = (await tenant.workload("ticket"))["status"]["admissionChecks"]
    assert [update["name"] for update in check["podSetUpdates"]] == ["a", "b", "c"]


async def test_the_longest_workload_name_gets_a_request(tenant):
    await flex_queue(tenant)
    name = "a" * 246 + "." + "b" * 6
    await tenant.submit_bare(name)

    (request,) = await until(lambda: tenant.client.items(PROVISIONING_REQUEST.path(tenant.name)))
    await answer(tenant, request, "Provisioned")

    await tenant.shows(name, "Admitted")


async def test_a_request_that_the_api_server_refuses_is_explained_in_the_check(tenant):
    await flex_queue(tenant)
    await tenant.submit("train", notes={f"{PROVISIONING_PREFIX}zone": "z" * 256})
    await check_says(tenant, "train", "spec.parameters.zone")


async def test_anothers_object_of_the_same_name_is_reported_and_left_alone(tenant):
    await flex_queue(tenant)
    name = f"ppt-ticket-{tenant.name}-1-main"
    theirs = await tenant.add(POD_TEMPLATE, name, template=template())

    await tenant.submit_bare("ticket")

    await check_says(tenant, "ticket", "already exists")
    assert await tenant.get(POD_TEMPLATE, name) == theirs
    await tenant.delete(POD_TEMPLATE, name)
    await request_of(tenant, "ticket")


async def test_a_check_is_inactive_until_its_config_exists(tenant):
    config, check = check_objects(tenant.name)
    await create_missing(tenant.client, [check])
    inactive = await tenant.is_active(ADMISSION_CHECK, tenant.name, "BadParametersRef")
    assert inactive["message"] == f"ProvisioningRequestConfig {tenant.name} does not exist"

    await create_missing(tenant.client, [config])
    await tenant.is_active(ADMISSION_CHECK, tenant.name, "Active")


async def test_with_no_such_check_the_agent_reads_nothing_for_provisioning(spare, guest):
    paths = set()

    class Recording(KubeClient):
        async def request(self, method, path, *args, **options):
            paths.add(path)
            return await super().request(method, path, *args, **options)

    async with Recording(from_file(spare.account)) as client, asyncio.TaskGroup() as tasks:
        running = tasks.create_task(Runner(client, Settings(), None, lambda: None).run())
        await guest.queue(1)
        await guest.submit_bare("ticket")
        await guest.shows("ticket", "Admitted")
        running.cancel()

    assert WORKLOAD.path() in paths
    assert paths.isdisjoint(resource.path() for resource in PROVISIONING)


def test_a_request_whose_workload_went_while_the_agent_was_down_is_cancelled():
    owner = {"kind": WORKLOAD.kind, "name": "loser", "uid": "1", "controller": True}
    left = {"namespace": "team", "name": "left", "uid": "2", "resourceVersion": "1"}
    controller = Controller(Settings(), most_requests=2)
    controller.observe(
        PROVISIONING_REQUEST, ("team", "left"), {"metadata": left | {"ownerReferences": [owner]}}
    )
    check = manifest(ADMISSION_CHECK, "nodes", {"controllerName": CONTROLLER})
    check["metadata"] |= {"uid": "3", "resourceVersion": "2"}
    controller.observe(ADMISSION_CHECK, ("", "nodes"), check)
    assert controller.poll(0) == []

    [interest] = controller.interests.take_new()
    controller.interests.report(interest, None)

    assert "DELETE ProvisioningRequest team/left" in map(str, controller.poll(0))


@pytest.mark.long
async def test_the_crd_may_come_late_and_a_restart_keeps_only_live_requests(spare, guest):
    async with spare.agent():
        await create_missing(guest.client, check_objects(guest.name))
        inactive = await guest.is_active(ADMISSION_CHECK, guest.name, "NoAutoscaler")
        assert "does not serve autoscaling.x-k8s.io/v1" in inactive["message"]

        await install_crds(guest.client, [PROVISIONING_REQUEST])
        await flex_queue(guest)
        for name in ("winner", "loser"):
            await guest.submit_bare(name)
        kept, dropped = [await request_of(guest, name) for name in ("winner", "loser")]
    await answer(guest, kept, "Provisioned")
    await guest.delete(WORKLOAD, "loser")

    async with spare.agent():
        await guest.shows("winner", "Admitted")
        await guest.gone(PROVISIONING_REQUEST, dropped["metadata"]["name"])
    await guest.delete(ADMISSION_CHECK, guest.name)
