"""Pods that are created on the hub."""

import pytest

from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.objects import key_of, merge_patch
from multikueue.model.resources import LOCAL_QUEUE, POD
from tests.kinds.examples import FOLDER
from tests.kinds.jobs import WORKER, end, manifests, new_team, running_pods, submit, until_empty


@pytest.fixture(scope="module")
async def half_a_group(fleet):
    """A team with no quota, which has created the first pod of the example's three."""
    team = await new_team(fleet, hub=0)
    await fleet.hub.client.create(POD.path(team.name), manifests("PodGroup")[0])
    return team


async def _give_default_queue(team):
    spec = {"clusterQueue": team.name}
    await team.fleet.create("hub", LOCAL_QUEUE, "default", spec, namespace=team.name)


def _size(text):
    return {"metadata": {"annotations": {labels.POD_GROUP_SIZE: text}}}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (_size("2"), "total-count]: must be 3, as in the other pods"),
        (_size("many"), "total-count]: must be the number of pods in the group"),
        ({"metadata": {"labels": {labels.POD_GROUP: None}}}, "and go with the label"),
        ({"metadata": {"labels": {labels.QUEUE_NAME: "b"}}}, "name]: must be as in the other pods"),
        ({"metadata": {"labels": {labels.RUN: "a.1"}}}, "is set by the hub alone"),
        ({"metadata": {"name": "learner"}}, 'pods "learner" already exists'),
        (
            {"spec": {"containers": [{"name": "a"}]}},
            "invalid: spec.containers[0].image: is required",
        ),
        ({"spec": {"nodeName": "mine"}}, "invalid: spec.nodeName: is the scheduler's"),
        ({"spec": None}, "invalid: spec: "),
    ],
)
async def test_a_pod_that_does_not_fit_its_group_is_refused(fleet, half_a_group, change, said):
    with pytest.raises(ApiError) as refusal:
        await fleet.hub.client.create(
            POD.path(half_a_group.name), merge_patch(manifests("PodGroup")[1], change)
        )
    assert said in refusal.value.message


async def test_a_group_that_lacks_pods_says_so(fleet, half_a_group, cli):
    assert "it has only 1 of its 3 pods" in await cli("get", "-n", half_a_group.name)
    with pytest.raises(ApiError, match="is Waiting and has no pods: it has only 1 of"):
        await fleet.hub.client.get(POD.path(half_a_group.name, "learner", "log"))


@pytest.mark.long
async def test_kubectl_applies_follows_and_deletes_a_group(fleet):
    team, worker = await new_team(fleet), fleet.clients[WORKER]
    await _give_default_queue(team)
    file, kubectl = FOLDER / "pod-group.yaml", lambda *args: fleet.kubectl("-n", team.name, *args)
    await kubectl("apply", "-f", file)
    await kubectl("apply", "-f", file)
    await kubectl("label", "pod", "learner", "stage=one")
    assert await kubectl("get", "pods", "-l", "stage=one", "-o", "name") == "pod/learner\n"
    image = "set", "image", "pod/learner", "main=other"
    assert "cannot change on the hub" in await fleet.kubectl.fails("-n", team.name, *image)
    await kubectl("wait", "--for=condition=Ready", "pod/actor-1")
    assert (await kubectl("get", "pods")).count(WORKER) == 3
    assert "simulated pod started" in await kubectl("logs", "learner")

    await kubectl("delete", "pod", "actor-1")
    await until_empty(worker, team.name)
    assert "it has only 2 of its 3 pods" in await kubectl("get", "podgroups", "-o", "wide")
    await kubectl("apply", "-f", file)
    await running_pods(worker, team.name, 3)
    await kubectl("delete", "-f", file)
    assert await kubectl("get", "queued,pods", "-o", "name") == ""
    await until_empty(worker, team.name)


@pytest.mark.long
async def test_a_group_that_loses_a_pod_runs_again_whole_and_one_that_fails_does_not(fleet):
    team, worker = await new_team(fleet), fleet.clients[WORKER]
    job = await submit(team, "PodGroup")
    first = await running_pods(worker, team.name, 3)
    await worker.delete(POD.path(*key_of(first[0])))
    await job.until_attempts((WORKER, "Deleted"), (WORKER, "Running"))

    again = await running_pods(worker, team.name, 3)
    await end(worker, again[:1], "Failed")
    await end(worker, again[1:])
    await job.until("Failed", saying="1 of its 3 pods failed")
    phases = [pod["status"]["phase"] for pod in await fleet.hub.client.items(POD.path(team.name))]
    assert phases == ["Failed", "Succeeded", "Succeeded"]


@pytest.mark.long
async def test_submit_waits_for_a_group(fleet, cli, tmp_path):
    team, file = await new_team(fleet), tmp_path / "pods.yaml"
    await _give_default_queue(team)
    file.write_text((FOLDER / "pod-group.yaml").read_text().replace('"600"', '"0.1"'))
    lines = (await cli("submit", file, "--wait", "-n", team.name)).splitlines()
    assert (lines[0], lines[-1]) == ("pod/learner submitted", "podgroup/self-play Complete")
