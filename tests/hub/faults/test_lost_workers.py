"""A worker is silent for longer than the hub will bear, and returns."""

import pytest

from multikueue.model import labels
from multikueue.model.resources import CLUSTER_QUEUE, MULTIKUEUE_CLUSTER, POD
from tests.hub.faults.accounts import mortal_token, new_account
from tests.hub.faults.faulty_fleet import (
    GKE_SECRET,
    MOVE,
    WAIT,
    room_on_onprem,
    stays_put,
    until_copy_is_complete,
)
from tests.support.waiting import until

pytestmark = pytest.mark.long

CONFIG = {"workerLostTimeout": "500ms"}
PAST_TIMEOUT = 1.5


async def annotate(fleet, resource, name, notes):
    await fleet.hub.client.patch(resource.path(name=name), {"metadata": {"annotations": notes}})


async def until_moved(fleet, job):
    fleet.checker.may_run_twice(await job.read())
    await job.until_attempts(("gke", "ClusterLost"), ("onprem", "Running"))


async def until_only_on(job, cluster):
    async def reached():
        return list(await job.copies()) == [cluster]

    await until(reached)


async def test_a_job_waits_by_default_and_one_marked_move_leaves_one_copy(fleet):
    team, waits = await fleet.running_on_gke()
    await team.edit_queue("gke", 2)
    moves = await team.submit(notes=MOVE)
    await moves.running_pods()
    await room_on_onprem(team, 2)

    await fleet.cut()
    await until_moved(fleet, moves)
    await stays_put(waits, PAST_TIMEOUT)
    await waits.until("Running", saying="waits for its return")

    await fleet.mend()
    await until_only_on(moves, "onprem")
    await team.until_holding(POD, "gke", "onprem")
    _, [pod] = await moves.running_pods()
    fence = {each["name"]: each["value"] for each in pod["spec"]["containers"][0]["env"]}
    assert fence == {"MULTIKUEUE_ATTEMPT": "2", "MULTIKUEUE_CLUSTER": "onprem"}
    assert [(await job.finish())["cluster"] for job in (waits, moves)] == ["gke", "onprem"]
    await fleet.ends_clean(reruns=1)


async def test_a_queue_marked_move_moves_jobs_as_room_comes_but_not_one_marked_wait(fleet):
    team = await fleet.team(onprem=0, gke=3)
    await annotate(fleet, CLUSTER_QUEUE, team.name, MOVE)
    waits, first, second = [await team.submit(notes=notes) for notes in (WAIT, None, None)]
    for job in (waits, first, second):
        await job.until("Running", on="gke")

    await fleet.cut()
    await stays_put(first, PAST_TIMEOUT)
    await first.until("Running", saying="another has room")
    await team.edit_queue("onprem", 1)
    await until_moved(fleet, first)

    await fleet.mend()
    await until_only_on(first, "onprem")
    await first.finish()
    for job in (waits, second):
        await job.finish()
        assert await job.attempts() == [("gke", "Succeeded")]
    await fleet.ends_clean(reruns=1)


async def test_a_returning_workers_success_is_the_result_and_its_failure_is_not(fleet):
    team, succeeds, fails = await fleet.running_on_gke(2, notes=MOVE)
    await fleet.cut()
    await succeeds.end_pods()
    await fails.end_pods(succeed=False)
    await until_copy_is_complete(succeeds, "gke")
    await team.edit_queue("onprem", 2)
    for job in (succeeds, fails):
        await until_moved(fleet, job)
    await team.until_holding(POD, "gke", "gke", "onprem", "onprem")
    await until(lambda: are_ready(succeeds, fails))  # so no later event prompts the hub

    await fleet.mend()
    await succeeds.until("Complete", on="gke")
    assert await succeeds.attempts() == [("onprem", "Superseded"), ("gke", "Succeeded")]
    status = (await succeeds.read())["status"]
    assert status["succeeded"] == 1 and "active" not in status
    await team.until_holding(POD, "onprem")
    assert (await fails.finish())["cluster"] == "onprem"
    await fleet.ends_clean(reruns=2)


async def are_ready(*jobs):
    return all([(await job.read())["status"].get("ready") for job in jobs])


async def test_a_refusal_a_lack_of_credentials_or_a_cordon_moves_nothing(fleet):
    team, job = await fleet.running_on_gke(notes=MOVE)
    await room_on_onprem(team, 1)
    for changes, said in (
        ({"token": "no-such-token"}, "Unauthorized"),
        ({"token": await new_account(fleet, "gke")}, "forbidden"),
        ({"ca": fleet.workers["onprem"].authority.pem}, "certificate verify failed"),
    ):
        await fleet.reach_gke(**changes)
        await fleet.until_health("gke", False, said)
        await job.until("Running", saying="cluster gke: the hub cannot use it")
        await stays_put(job, PAST_TIMEOUT)
    await fleet.hub.client.delete(GKE_SECRET)
    await fleet.until_health("gke", False, "does not exist")
    await stays_put(job, PAST_TIMEOUT)

    await annotate(fleet, MULTIKUEUE_CLUSTER, "gke", {labels.CLUSTER_MODE: "Cordoned"})
    await fleet.relay.cut()
    await fleet.reach_gke()
    await job.until("Running", saying="Connection refused")
    await stays_put(job, PAST_TIMEOUT)
    await fleet.mend()
    await annotate(fleet, MULTIKUEUE_CLUSTER, "gke", {labels.CLUSTER_MODE: None})
    await job.finish()
    assert await job.attempts() == [("gke", "Succeeded")]
    await fleet.ends_clean()


async def test_when_tokens_expire_the_hub_carries_on_with_those_in_a_new_file_and_secret(fleet):
    (for_onprem, onprem_end), (for_gke, gke_end) = [
        await mortal_token(fleet, cluster) for cluster in ("onprem", "gke")
    ]
    await fleet.hub.process.stop()
    fleet.write_kubeconfig("onprem", token=for_onprem)
    await fleet.hub.process.start()
    await fleet.reach_gke(token=for_gke)
    team = await fleet.team(onprem=1, gke=1)
    jobs = {name: await team.submit(clusters=name) for name in ("onprem", "gke")}
    for job in jobs.values():
        await job.until("Running")

    await fleet.clients["onprem"].delete(onprem_end)
    await fleet.clients["gke"].delete(gke_end)
    for cluster, job in jobs.items():
        await fleet.until_health(cluster, False, saying="Unauthorized")
        await job.end_pods()
    fleet.write_kubeconfig("onprem")
    await fleet.reach_gke()
    for cluster, job in jobs.items():
        await job.until("Complete")
        await (await team.submit(clusters=cluster, seconds=0)).until("Complete")
    assert for_onprem not in fleet.log() and for_gke not in fleet.log()
    await fleet.ends_clean()
