"""A job is admitted and its pods do not start."""

import pytest

from multikueue.dispatch.attempts.pod_starts import PODS_STARTED
from multikueue.model.conditions import find_condition
from multikueue.model.resources import JOB, NAMESPACE, NODE
from multikueue.sandbox.nodes.script import IMAGE
from multikueue.sandbox.watching import watching
from tests.hub.builders import job as job_manifest
from tests.hub.faults.faulty_fleet import stays_put
from tests.support.waiting import until

pytestmark = pytest.mark.long

CONFIG = {"startDeadline": "2s", "startAttempts": 2}


async def test_a_missing_image_is_shown_then_tried_elsewhere_and_then_fails_the_job(fleet):
    team, manifest = await fleet.team(1, onprem=1, gke=1), job_manifest("train")
    manifest["spec"]["template"]["metadata"]["annotations"][IMAGE] = "missing"
    said, shown = 'Back-off pulling image "trainer"', []

    def note(_, job):
        shown.append(find_condition(job or {}, PODS_STARTED))

    async with watching((fleet.hub.client, JOB, note)):
        job = await team.create(manifest)
        await job.until("Failed", saying=f"ImagePullBackOff: {said}")
        holdup = "False", "ImagePullBackOff", said
        await until(
            lambda: holdup in [(c["status"], c["reason"], c["message"]) for c in shown if c]
        )
    assert sorted(await job.attempts()) == [("gke", "PodsNotStarted"), ("onprem", "PodsNotStarted")]
    assert find_condition(await job.read(), "Failed")["reason"] == "PodsNotStarted"
    await team.until_nothing_is_held()
    await job.delete()  # the checker expects each result to come from a run
    await fleet.ends_clean(reruns=1)


async def test_a_job_whose_pods_one_worker_refuses_says_why_and_runs_on_another(fleet):
    team = await fleet.team(onprem=0, gke=1)
    strict = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    await fleet.clients["gke"].patch(NAMESPACE.path(name=team.name), strict)
    job = await team.submit()
    await job.until("Waiting", saying="violates PodSecurity")
    await team.edit_queue("onprem", 1)
    await job.finish()
    assert await job.attempts() == [("gke", "PodsNotStarted"), ("onprem", "Succeeded")]
    assert not find_condition(await job.read(), PODS_STARTED)
    await fleet.ends_clean(reruns=1)


async def test_a_job_that_only_lacks_nodes_stays_until_another_worker_has_room(fleet):
    team = await fleet.team(onprem=0, gke=1)
    nodes = [node["metadata"]["name"] for node in await fleet.clients["gke"].items(NODE.path())]
    elsewhere = {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": nodes}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [elsewhere]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    job = await team.submit(pod={"affinity": affinity})
    await job.until("Running", on="gke", saying="its pods have not started: Unschedulable")
    await stays_put(job, 1)

    await team.edit_queue("onprem", 1)
    await job.finish()
    assert await job.attempts() == [("gke", "PodsNotStarted"), ("onprem", "Succeeded")]
    await fleet.ends_clean(reruns=1)
