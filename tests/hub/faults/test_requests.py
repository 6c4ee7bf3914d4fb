"""Requests to a worker that are unanswered, late or refused, and watches that miss events."""

import pytest

from multikueue.model import resources
from multikueue.model.errors import ApiError
from multikueue.model.resources import COHORT, JOB, LOCAL_QUEUE, POD, Resource
from tests.hub.builders import job as job_manifest
from tests.hub.builders import queue
from tests.hub.faults.accounts import new_account
from tests.hub.faults.faulty_fleet import until_copy_is_complete
from tests.hub.faults.meddler import meddling
from tests.hub.image_webhook import MIRRORED_IMAGE, image_of, rewriting_images
from tests.support.names import unique
from tests.support.waiting import until

pytestmark = pytest.mark.long

CONFIG = {}

_ADMISSION = "admissionregistration.k8s.io", "v1"
POLICY = Resource(*_ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
BINDING = Resource(
    *_ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"
)


@pytest.fixture
async def meddler(fleet):
    """The hub reaches gke through it."""
    async with meddling(fleet.workers["gke"]) as meddler:
        await reconnect(fleet, server=meddler.url)
        yield meddler


async def reconnect(fleet, **changes):
    before = fleet.log().count("worker gke is connected")
    await fleet.reach_gke(**changes)
    await until(lambda: fleet.log().count("worker gke is connected") > before)


async def in_its_second_attempt(fleet, team):
    """To get there the hub creates, starts, stops and deletes a copy."""
    job = await team.submit()
    await job.running_pods()
    await fleet.hub.client.patch(job.path, {"spec": {"suspend": True}})
    await job.until("Suspended")
    await fleet.hub.client.patch(job.path, {"spec": {"suspend": False}})
    await job.until_attempts(("gke", "Suspended"), ("gke", "Running"))
    return job


async def test_a_job_has_one_runner_though_the_reply_to_every_write_is_lost_once(fleet, meddler):
    team = await fleet.team(onprem=0, gke=2)
    meddler.first_tries = "unanswered"
    job = await in_its_second_attempt(fleet, team)
    await job.finish()
    assert {write.method for write in meddler.struck} == {"POST", "PATCH", "DELETE"}
    await fleet.ends_clean(reruns=1)


async def test_late_writes_neither_stop_a_later_attempt_nor_start_a_finished_job(fleet, meddler):
    team = await fleet.team(onprem=0, gke=2)
    meddler.first_tries = "undelivered"
    job = await in_its_second_attempt(fleet, team)
    _, [pod] = await job.running_pods()
    meddler.first_tries = None
    for write in meddler.struck:
        await meddler.deliver(write)
    await (await team.submit(seconds=0)).until("Complete")
    assert await job.running_pods() == ("gke", [pod])
    await job.finish()
    await team.until_nothing_is_held()

    meddler.mute_watches()  # or the hub might delete the late copy before its start arrives
    accepted = [write.method for write in meddler.struck if await meddler.deliver(write) < 300]
    assert accepted == ["POST"]
    meddler.expire_watches()
    await fleet.ends_clean(reruns=1)


async def test_what_was_deleted_while_watches_had_expired_is_known_after_the_next_list(
    fleet, meddler
):
    team, closed = await fleet.team(gke=2), await fleet.team(gke=0)
    await team.submit_locally("gke", "local")
    await team.until_holding(POD, "gke")
    ours, waiting = await team.submit(), await team.submit()
    homeless = await closed.submit()
    await ours.until("Running")
    await waiting.until("Waiting", saying="cluster gke")

    meddler.mute_watches()
    for path in (ours.path, JOB.path(team.name, "local"), LOCAL_QUEUE.path(closed.name, "main")):
        await fleet.clients["gke"].delete(path)
    await team.until_nothing_is_held()
    assert await ours.attempts() == [("gke", "Running")]
    meddler.expire_watches()

    await waiting.until("Running")
    await ours.until_attempts(("gke", "Deleted"), ("gke", "Running"))
    await homeless.until("Waiting", saying="LocalQueue")
    assert meddler.expired >= 3
    for job in (ours, waiting):
        await job.finish()
    await fleet.ends_clean(reruns=1)


async def test_a_job_that_ends_before_the_hub_has_seen_it_start_has_its_real_times(fleet, meddler):
    team = await fleet.team(gke=1)
    meddler.mute_watches()
    job = await team.submit(seconds=1)
    await until(job.copies)
    await until_copy_is_complete(job, "gke")
    theirs = (await job.copies())["gke"]["status"]
    assert "startTime" not in (await job.read())["status"]
    meddler.expire_watches()

    await job.until("Complete")
    ours = (await job.read())["status"]
    for field in ("startTime", "completionTime", "succeeded"):
        assert ours[field] == theirs[field]
    assert [each["type"] for each in ours["conditions"]] == ["SuccessCriteriaMet", "Complete"]
    await fleet.ends_clean()


async def test_a_worker_without_the_optional_kinds_gets_jobs_and_may_gain_them_later(fleet):
    async with meddling(fleet.workers["gke"]) as meddler:
        meddler.unserved = (
            *(COHORT, resources.TOPOLOGY),
            *(resources.ADMISSION_CHECK, resources.WORKLOAD_PRIORITY_CLASS),
        )
        await reconnect(fleet, server=meddler.url)
        cohort = unique("lender")
        team = await fleet.team(gke=queue(1, cohortName=cohort))
        await (await team.submit()).finish()

        await fleet.create("gke", COHORT, cohort, {"resourceGroups": queue(1)["resourceGroups"]})
        borrower = await team.submit(cpu=2)
        await borrower.until("Waiting", saying="cluster gke")
        meddler.unserved = ()
        await borrower.finish()
        await fleet.ends_clean()


async def test_a_job_whose_image_a_webhook_rewrites_runs_once_on_one_copy(fleet, meddler):
    team = await fleet.team(gke=1)
    async with rewriting_images(fleet.workers["gke"], team.name, in_dry_runs=True):
        job = await team.submit()
        _, [pod] = await job.running_pods()
        assert image_of(pod) == MIRRORED_IMAGE != image_of((await job.read())["spec"]["template"])
        await job.finish()
    await fleet.ends_clean()
    assert await job.attempts() == [("gke", "Succeeded")]
    assert meddler.writes == ["POST", "PATCH", "DELETE"]


async def forbid(fleet, team, expression):
    """gke then admits only the team's Jobs for which `expression` holds."""
    name, jobs = unique("policy"), {"apiGroups": ["batch"], "resources": ["jobs"]}
    scope = {
        "resourceRules": [jobs | {"apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": team.name}},
    }
    rule = {"expression": expression, "message": "not on this cluster", "reason": "Forbidden"}
    await fleet.create("gke", POLICY, name, {"matchConstraints": scope, "validations": [rule]})
    await fleet.create("gke", BINDING, name, {"policyName": name, "validationActions": ["Deny"]})

    async def is_in_force():
        try:
            trial = job_manifest("trial")
            await fleet.clients["gke"].create(JOB.path(team.name), trial, {"dryRun": "All"})
        except ApiError as error:
            return "not on this cluster" in error.message

    await until(is_in_force)


@pytest.mark.parametrize(
    ("allowed", "refused_attempts"),
    [
        ("false", []),
        ("!('kueue.x-k8s.io/queue-name' in object.metadata.labels)", [("gke", "Refused")]),
    ],
    ids=["its copy", "its start"],
)
async def test_a_job_that_a_workers_policy_refuses_says_so_and_goes_elsewhere(
    fleet, allowed, refused_attempts
):
    team = await fleet.team(onprem=0, gke=1)
    await forbid(fleet, team, allowed)
    job = await team.submit()
    await job.until("Waiting", saying="not on this cluster")
    await team.edit_queue("onprem", 1)
    await job.finish()
    assert await job.attempts() == [*refused_attempts, ("onprem", "Succeeded")]
    await fleet.ends_clean()


async def test_a_job_that_the_hub_has_no_right_to_create_says_so_and_goes_elsewhere(fleet):
    await reconnect(fleet, token=await new_account(fleet, "gke", verbs=("get", "list", "watch")))
    team = await fleet.team(onprem=0, gke=1)
    job = await team.submit()
    await job.until("Waiting", saying='cannot create resource "jobs"')
    await team.edit_queue("onprem", 1)
    await job.finish()
    assert await job.attempts() == [("onprem", "Succeeded")]
    await fleet.ends_clean()
