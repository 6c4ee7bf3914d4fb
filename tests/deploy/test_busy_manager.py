"""A move, on a simulated manager whose Kueue is minutes behind. The clock is the test's."""

import asyncio
from types import SimpleNamespace

import pytest

from multikueue.cli.migrate import handover, patience
from multikueue.cli.migrate.unqueued import wait_for_workloads
from multikueue.model import labels
from multikueue.model.errors import ApiError
from tests.deploy.simulated_sides import ROUTES, Line, Server, manager_with_a_job, mover

BEHIND = 300


@pytest.fixture
def lag(monkeypatch):
    """Kueue makes Workloads only after `BEHIND` seconds. Those of the kind `busy_with` change."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(patience, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def lag(manager, busy_with):
        async def sleep(_):
            clock.now += 1
            if clock.now == BEHIND:
                manager.is_making_workloads = True
                manager.make_workload()

        async def pages(*_, **__):
            owner = {"kind": busy_with, "controller": True}
            marks = {"resourceVersion": str(clock.now), "ownerReferences": [owner]}
            yield {"items": [{"metadata": marks}]}

        monkeypatch.setattr(patience, "asyncio", SimpleNamespace(sleep=sleep, Lock=asyncio.Lock))
        monkeypatch.setattr(Line, "pages", pages, raising=False)
        manager.is_making_workloads, manager.workload = False, None
        return clock

    return lag


def hub_with_a_job(**metadata):
    hub = manager_with_a_job(**metadata)
    hub.change("job", {"spec": {"suspend": False}})
    return hub


async def test_a_job_reaches_a_manager_that_is_far_behind(lag):
    manager, hub = Server(), hub_with_a_job()
    lag(manager, busy_with="Job")
    await mover(manager, hub, to_hub=False).move_waiting()
    assert hub.job is None and manager.may_start()


async def test_a_manager_that_does_nothing_for_its_kind_is_soon_given_up(lag):
    manager, hub = Server(), hub_with_a_job()
    clock = lag(manager, busy_with="JobSet")
    await (move := mover(manager, hub, to_hub=False)).move_waiting()
    assert manager.job is None and hub.may_start() and clock.now < 60
    assert "makes no Workload for it" in move.left[0].reason


async def test_no_one_waits_for_a_job_whose_priority_class_the_manager_lacks(lag):
    marks = {labels.QUEUE_NAME: "default", labels.PRIORITY_CLASS: "high"}
    manager, hub = Server(), hub_with_a_job(labels=marks)
    clock = lag(manager, busy_with="Job")
    await (move := mover(manager, hub, to_hub=False)).move_waiting()
    assert (move.left[0].reason, clock.now) == ("the manager has no WorkloadPriorityClass high", 0)


@pytest.mark.parametrize(
    ("busy_with", "reasons"), [("Job", []), ("JobSet", ["Kueue has made no Workload for it"])]
)
async def test_a_job_with_no_workload_yet_is_moved_or_named(lag, busy_with, reasons):
    manager, hub = manager_with_a_job(), Server()
    lag(manager, busy_with)
    move = mover(manager, hub)
    assert [each.reason for each in await wait_for_workloads(move.old, ROUTES)] == reasons
    await move.move_waiting()
    assert hub.may_start() == (not reasons)


async def test_a_write_that_kueues_webhook_is_too_slow_for_is_tried_again(monkeypatch):
    monkeypatch.setattr(handover, "_FIRST_PAUSE_SECONDS", 0)
    manager, hub, failures = manager_with_a_job(), Server(), iter(range(3))
    patch = manager.patch

    def slow_patch(path, change):
        if next(failures, None) is not None:
            raise ApiError(500, "InternalError", "failed calling webhook")
        return patch(path, change)

    manager.patch = slow_patch
    await mover(manager, hub).move_waiting()
    assert manager.job is None and hub.may_start()
