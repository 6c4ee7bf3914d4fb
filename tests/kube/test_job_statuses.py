"""A real API server takes each status that the hub gives a Job over several attempts."""

import pytest

from multikueue.model.conditions import condition
from multikueue.model.kinds.builtin import batch_job_status as statuses
from multikueue.model.objects import format_time
from multikueue.model.resources import JOB
from tests.api.builders import job

NOW = 1_800_000_000


def seen(*, at=0, result=None, **status):
    """A copy whose cluster's clock is `at` seconds off."""
    status["startTime"] = format_time(NOW + at)
    if result:
        status["conditions"] = [condition(result, True, "Because", "", NOW + at)]
    if result == "Complete":
        status["completionTime"] = format_time(NOW + at + 1)
    return lambda old: statuses.mirrored(old, {"status": status}, 0, NOW)


def stopped(old):
    return statuses.mirrored(old, None, 0, NOW)


def suspended(old):
    return statuses.suspended(old, True, NOW)


def resumed(old):
    return statuses.suspended(old, False, NOW)


def given_up(old):
    return statuses.failed(old, "PodsNotStarted", "", NOW)


RUNNING = seen(active=2, ready=1, terminating=1)
PARTLY = seen(active=1, succeeded=1, failed=1, completedIndexes="0", failedIndexes="1")
COMPLETE = seen(at=-60, result="Complete", succeeded=3, completedIndexes="0-2")
STORIES = {
    "a failed index succeeds elsewhere": (RUNNING, PARTLY, stopped, RUNNING, COMPLETE),
    "it ends before it is seen to start": (COMPLETE,),
    "it is suspended and resumed": (suspended, resumed, RUNNING, stopped, suspended, resumed),
    "it fails with pods still going": (RUNNING, seen(result="Failed", failed=2, terminating=1)),
    "the hub fails it": (RUNNING, stopped, given_up),
    "the hub fails it unstarted": (given_up,),
}


@pytest.mark.parametrize("story", STORIES)
async def test_each_status_may_follow_the_last(client, maps, story):
    indexed = {"completionMode": "Indexed", "completions": 3, "backoffLimitPerIndex": 0}
    wanted = job(maps.namespace, parallelism=2, managedBy="multikueue.dev/hub", **indexed)
    stored, status = await client.create(JOB.path(maps.namespace), wanted), {}
    for step in STORIES[story]:
        status = step(status)
        path = JOB.path(maps.namespace, "train", "status")
        stored = await client.replace(path, stored | {"status": status})
        assert stored["status"].keys() == status.keys()
