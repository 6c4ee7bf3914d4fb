"""Workloads that are made before their Jobs, or that outlive them."""

import pytest

from multikueue.model import labels
from multikueue.model.resources import JOB, WORKLOAD
from tests.agent import builders

NAMING = {labels.PREBUILT_WORKLOAD: "ticket"}


async def admit_ticket(tenant):
    """From a dry run, so that its template has the API server's defaults and generated labels."""
    job = builders.job("train", suspend=True)
    dry = await tenant.client.create(JOB.path(tenant.name), job, {"dryRun": "All"})
    await tenant.submit_bare("ticket", podSets=[{"template": dry["spec"]["template"]}])
    await tenant.shows("ticket", "Admitted")


async def test_a_job_adopts_an_admitted_workload_and_is_restored_from_it(tenant):
    await tenant.queue(1)
    await admit_ticket(tenant)

    submitted = await tenant.submit("train", marks=NAMING)

    await tenant.started("train")
    (ticket,) = await tenant.client.items(WORKLOAD.path(tenant.name))
    assert ticket["metadata"]["ownerReferences"][0]["uid"] == submitted["metadata"]["uid"]
    assert ticket["metadata"]["labels"][labels.JOB_UID] == submitted["metadata"]["uid"]

    await tenant.set_active("train", False)
    assert (await tenant.stopped("train"))["spec"] == submitted["spec"]


async def test_a_job_is_left_alone_until_the_workload_that_it_names_exists(tenant):
    await tenant.queue(1)
    submitted = await tenant.submit("train", marks=NAMING, suspend=True)

    await tenant.catch_up()
    assert await tenant.get(JOB, "train") == submitted

    await tenant.submit_bare("ticket", podSets=[{"template": submitted["spec"]["template"]}])
    await tenant.started("train")


@pytest.mark.parametrize("difference", [{"gpus": 2}, {"parallelism": 2}])
async def test_a_job_that_differs_from_its_workload_never_runs(tenant, difference):
    await tenant.queue(1)
    await admit_ticket(tenant)

    await tenant.submit("train", marks=NAMING, **difference)

    await tenant.shows("ticket", "Finished", reason="OutOfSync")
    await tenant.run("next")
    assert (await tenant.get(JOB, "train"))["metadata"]["generation"] == 1


async def test_only_one_job_runs_on_a_workload(tenant):
    await tenant.queue(2)
    await admit_ticket(tenant)
    await tenant.run("train", marks=NAMING)

    await tenant.submit("intruder", marks=NAMING)
    await tenant.catch_up()
    assert await tenant.is_suspended("intruder")

    await tenant.delete(JOB, "train")
    await tenant.gone(WORKLOAD, "ticket")
    assert await tenant.is_suspended("intruder")


async def test_a_workload_whose_job_does_not_exist_is_deleted(tenant):
    await tenant.queue(1)
    orphan = builders.bare_workload("orphan")
    owner = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "name": "gone",
        "uid": "1",
        "controller": True,
    }
    orphan["metadata"] |= {"ownerReferences": [owner], "finalizers": [labels.IN_USE_FINALIZER]}

    await tenant.client.create(WORKLOAD.path(tenant.name), orphan)

    await tenant.gone(WORKLOAD, "orphan")


async def test_a_workload_that_was_cut_loose_from_its_job_is_finished(tenant):
    await tenant.queue(1)
    loose = builders.bare_workload("loose")
    loose["metadata"]["labels"] = {labels.JOB_UID: "1"}

    await tenant.client.create(WORKLOAD.path(tenant.name), loose)

    await tenant.shows("loose", "Finished", reason="OwnerNotFound")
    await tenant.run("train")
