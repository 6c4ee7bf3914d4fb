"""What a user changes with kubectl once a job is in."""

import json

import pytest

from multikueue.model import labels
from multikueue.model.conditions import is_true
from tests.hub.builders import HIGH
from tests.hub.submitted import states


async def patch(fleet, obj, spec):
    meta = obj["metadata"]
    target = "-n", meta["namespace"], obj["kind"], meta["name"]
    await fleet.kubectl("patch", *target, "--type=merge", "-p", json.dumps({"spec": spec}))


async def suspend(fleet, job, off):
    await patch(fleet, await job.read(), {"suspend": off})


async def deactivate(fleet, job, off):
    await patch(fleet, await job.workload(), {"active": not off})


@pytest.mark.parametrize("switch", [suspend, deactivate])
async def test_a_job_switched_off_loses_its_pods_and_quota_and_can_run_again(fleet, switch):
    team = await fleet.team(1, gke=2)
    job, following = await team.submit(stop_seconds=1), await team.submit()
    await job.running_pods()
    await switch(fleet, job, True)
    await job.until("Suspended")
    shown = await job.read()
    assert not {"active", "ready", "terminating", "failed"} & shown["status"].keys()
    assert is_true(shown, "Suspended") == (switch is suspend)
    await following.finish()
    await team.until_nothing_is_held()

    await switch(fleet, job, False)
    await job.finish()
    assert await job.attempts() == [("gke", "Suspended"), ("gke", "Succeeded")]
    assert not is_true(await job.read(), "Suspended")


@pytest.mark.parametrize("switch", [suspend, deactivate])
async def test_a_waiting_job_switched_off_is_passed_over_and_then_has_its_old_place(fleet, switch):
    team = await fleet.team(gke=1)
    first, paused, second, third = [await team.submit() for _ in range(4)]
    await switch(fleet, paused, True)
    await first.finish()
    await second.until("Running")
    await switch(fleet, paused, False)
    await second.finish()
    await paused.until("Running")
    assert await states(third) == ["Waiting"]


async def test_a_job_resumed_before_it_has_stopped_still_runs_once_at_a_time(fleet):
    team = await fleet.team(onprem=1, gke=1)
    job = await team.submit(stop_seconds=1)
    await job.running_pods()
    for off in (True, False):
        await fleet.hub.client.patch(job.path, {"spec": {"suspend": off}})
    await job.until("Running")
    await job.finish()
    assert [state for _, state in await job.attempts()] == ["Suspended", "Succeeded"]


async def test_a_waiting_job_moves_up_when_its_priority_or_its_class_is_changed(fleet):
    team = await fleet.team(gke=1)
    running, plain, by_class, by_number = [await team.submit() for _ in range(4)]
    await fleet.kubectl(
        "label", "-n", team.name, "job", by_class.name, f"{labels.PRIORITY_CLASS}={HIGH}"
    )
    await patch(fleet, await by_number.workload(), {"priority": 1000})
    assert [(await job.explain())["place"] for job in (by_number, by_class, plain)] == [1, 2, 3]
    await running.finish()
    await by_number.finish()
    await by_class.until("Running")
    assert await states(plain) == ["Waiting"]
