"""The hub is killed, and carries on from etcd and from what the workers hold."""

import asyncio
from contextlib import suppress

from multikueue.kube.client import Unreachable
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.resources import JOB
from tests.hub.submitted import states
from tests.support.waiting import until


async def test_kill_9_in_a_burst_loses_no_acknowledged_job_and_runs_none_twice(own_fleet):
    fleet = await own_fleet()
    team = await fleet.team(9, onprem=4, gke=4, aks=4)
    acknowledged = []

    async def submit_until_the_hub_dies(enough):
        with suppress(Unreachable):
            while True:
                acknowledged.append(await team.submit(seconds=0))
                if len(acknowledged) == enough:
                    await fleet.hub.process.kill()

    # Each later kill also meets the jobs of the earlier bursts, at every step of their dispatch.
    for _ in range(3):
        enough = len(acknowledged) + 10
        await asyncio.gather(*(submit_until_the_hub_dies(enough) for _ in range(4)))
        await fleet.hub.process.start()
        for cluster in fleet.workers:
            await fleet.until_health(cluster, True)

    async def all_succeeded():
        results = map(BATCH_JOB.result, await fleet.hub.client.items(JOB.path(team.name)))
        return all(result and result.succeeded for result in results)

    await until(all_succeeded)
    verdict = await fleet.checker.verdict()
    assert len(acknowledged) >= 30
    assert (verdict.violations, verdict.runs, verdict.reruns) == ([], len(acknowledged), 0)
    await team.until_nothing_is_held()


async def test_a_restarted_hub_keeps_what_runs_learns_what_ended_and_keeps_the_line(fleet):
    team = await fleet.team(2, onprem=2, gke=2)
    running, ending, second, third = [await team.submit() for _ in range(4)]
    _, [pod] = await running.running_pods()
    await ending.running_pods()

    await fleet.hub.process.kill()
    await ending.end_pods()
    await fleet.hub.process.start()

    await ending.until("Complete")
    await second.until("Running")
    assert await states(running, third) == ["Running", "Waiting"]
    _, [still] = await running.running_pods()
    assert still["metadata"]["uid"] == pod["metadata"]["uid"]
    await running.finish()
    await third.until("Running")
    assert [len(await job.attempts()) for job in (running, ending, second, third)] == [1] * 4


async def test_a_job_deleted_just_before_a_kill_is_removed_from_its_worker(relayed_fleet):
    fleet, relay = await relayed_fleet("gke")
    team = await fleet.team(gke=1)
    job = await team.submit()
    await job.running_pods()

    relay.hang()
    await job.delete()
    await fleet.hub.process.kill()
    await relay.cut()
    assert list(await job.copies()) == ["gke"]
    await relay.mend()
    await fleet.hub.process.start()
    await team.until_nothing_is_held()
    await (await team.submit()).until("Running")
