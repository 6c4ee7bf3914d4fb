"""What a user changes with kubectl once a job is in."""

import json

import pytest

from multikueue.model import labels
from multikueue.model.conditions import is_true
from tests.hub.builders import HIGH
from tests.hub.rig import states


async def patch(rig, obj, spec):
    meta = obj["metadata"]
    target = "-n", meta["namespace"], obj["kind"], meta["name"]
    await rig.kubectl("patch", *target, "--type=merge", "-p", json.dumps({"spec": spec}))


async def suspend(rig, job, off):
    await patch(rig, await job.read(), {"suspend": off})


async def deactivate(rig, job, off):
    await patch(rig, await job.workload(), {"active": not off})


@pytest.mark.parametrize("switch", [suspend, deactivate])
async def test_a_job_switched_off_loses_its_pods_and_quota_and_can_run_again(rig, switch):
    team = await rig.team(1, gke=2)
    job, following = await team.submit(stop_seconds=1), await team.submit()
    await job.running_pods()
    await switch(rig, job, True)
    await job.until("Suspended")
    shown = await job.read()
    assert not {"active", "ready", "terminating", "failed"} & shown["status"].keys()
    assert is_true(shown, "Suspended") == (switch is suspend)
    await following.finish()
    await team.until_nothing_is_held()

    await switch(rig, job, False)
    await job.finish()
    assert await job.attempts() == [("gke", "Suspended"), ("gke", "Succeeded")]
    assert not is_true(await job.read(), "Suspended")


@pytest.mark.parametrize("switch", [suspend, deactivate])
async def test_a_waiting_job_switched_off_is_passed_over_and_then_has_its_old_place(rig, switch):
    team = await rig.team(gke=1)
    first, paused, second, third = [await team.submit() for _ in range(4)]
    await switch(rig, paused, True)
    await first.finish()
    await second.until("Running")
    await switch(rig, paused, False)
    await second.finish()
    await paused.until("Running")
    assert await states(third) == ["Waiting"]


async def test_a_job_resumed_before_it_has_stopped_still_runs_once_at_a_time(rig):
    team = await rig.team(onprem=1, gke=1)
    job = await team.submit(stop_seconds=1)
    await job.running_pods()
    for off in (True, False):
        await rig.hub.client.patch(job.path, {"spec": {"suspend": off}})
    await job.until("Running")
    await job.finish()
    assert [state for _, state in await job.attempts()] == ["Suspended", "Succeeded"]


async def test_a_waiting_job_moves_up_when_its_priority_or_its_class_is_changed(rig):
    team = await rig.team(gke=1)
    running, plain, by_class, by_number = [await team.submit() for _ in range(4)]
    await rig.kubectl(
        "label", "-n", team.name, "job", by_class.name, f"{labels.PRIORITY_CLASS}={HIGH}"
    )
    await patch(rig, await by_number.workload(), {"priority": 1000})
    assert [(await job.explain())["place"] for job in (by_number, by_class, plain)] == [1, 2, 3]
    await running.finish()
    await by_number.finish()
    await by_class.until("Running")
    assert await states(plain) == ["Waiting"]
