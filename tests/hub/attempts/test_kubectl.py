"""kubectl on a job that runs, through a hub that has only the role in deploy/."""

import asyncio

from tests.hub.builders import job
from tests.hub.submitted import Submitted


async def row_with(watch, *words):
    async with asyncio.timeout(90):
        async for line in watch.stdout:
            if set(words) <= set(row := line.decode().split()):
                return row
    raise AssertionError(await watch.stderr.read())


async def test_a_job_is_applied_watched_awaited_described_read_and_deleted(fleet):
    team = await fleet.team(gke=1)
    kubectl, here = fleet.kubectl, f"--namespace={team.name}"
    await kubectl("apply", here, "-f", "-", stdin=job("train"))
    made = await kubectl.json("get", here, "job/train")
    fleet.checker.acknowledged(made)
    train = Submitted(fleet, made)

    async with kubectl.running("get", here, "jobs", "-w") as jobs:
        column = (await row_with(jobs, "NAME")).index("CLUSTER")
        assert (await row_with(jobs, "train", "Running"))[column] == "gke"
        _, [pod] = await train.running_pods()
        async with kubectl.running("get", here, "pods", "-w", "-l", "job-name=train") as pods:
            await row_with(pods, pod["metadata"]["name"], "Running", "gke")
            log = await kubectl("logs", here, "job/train")
            assert log and log in await fleet.workers["gke"].kubectl("logs", here, "job/train")
            await train.end_pods()
        await kubectl("wait", here, "job/train", "--for=condition=Complete", "--timeout=90s")
        assert (await row_with(jobs, "train", "Complete", "1/1"))[column] == "gke"

    described, _, events = (await kubectl("describe", here, "job/train")).partition("Events:")
    assert "1 Succeeded" in described and "gke" in events
    fleet.checker.deleted(made)
    await kubectl("delete", here, "job/train")
    assert "NotFound" in await kubectl.fails("get", here, "job/train")
    await team.until_nothing_is_held()
