"""One job's move, with two runs, a user and Kueue in any order. The servers are simulated."""

import asyncio
import random
from contextlib import suppress
from copy import deepcopy

import pytest

from multikueue.cli.migrate.queues import _close_if_idle
from multikueue.dispatch.onboarding.moving_jobs import holding_queue, is_held, is_sealed, is_touched
from multikueue.kube.client import Unreachable
from multikueue.model.objects import annotations_of, labels_of
from tests.deploy.simulated_sides import Server, manager_with_a_job, mover, pause

DEEDS = (
    "",
    "edit",
    "start finish",
    "requeue start finish",
    "edit requeue start",
    "requeue edit",
    "delete start",
    "delete requeue start",
)
REQUEUE = {"spec": {"active": True, "queueName": "default"}}


async def interfere(manager, chance, done):
    for deed in chance.choice(DEEDS).split():
        await pause(chance, 45)
        if not manager.job:
            return
        if deed == "edit":
            manager.change("job", {"spec": {"parallelism": 7}})
        elif deed == "requeue":
            manager.change("workload", REQUEUE)
        elif deed == "delete":
            manager.delete_workload()
        elif deed == "start" and manager.may_start():
            manager.mark("QuotaReserved", "Admitted")
            done.add(deed)
            await pause(chance, 30)  # the job is the last to hear of it
            if not manager.job:
                return
            manager.change("job", {"spec": {"suspend": False}})
        elif deed == "finish" and "start" in done:
            manager.mark("Admitted", "Finished")
        else:
            continue
        done.add(deed)


async def play(seed):
    chance, manager, hub = random.Random(seed), manager_with_a_job(), Server()
    manager.is_stale, done = chance.random() < 0.5, set()

    async def move_unreliably():
        await pause(chance, 20)
        with suppress(Unreachable):
            await mover(manager, hub, chance, 0.04).move_waiting()

    await asyncio.gather(move_unreliably(), move_unreliably(), interfere(manager, chance, done))
    for _ in range(2):  # the first may only take back a job that was edited
        await mover(manager, hub, chance).move_waiting()
    if "start" in done:
        assert hub.job is None, "it runs twice"
        assert manager.job and not is_sealed(manager.workload), "it is stopped"
    else:
        assert manager.job is None and hub.may_start(), "it is lost or left behind"
        assert (hub.job["spec"].get("parallelism") == 7) == ("edit" in done), "an edit is lost"
    assert not (manager.workload and is_held(manager.workload)), "a finalizer is left"
    return frozenset(done)


async def test_it_ends_up_on_one_side_as_its_user_left_it():
    stories = set()
    for seed in range(300):
        try:
            stories.add(await play(seed))
        except AssertionError as failure:
            raise AssertionError(f"seed {seed}") from failure
    assert {frozenset(), frozenset({"edit"}), frozenset({"start", "finish"})} <= stories


def just_before_its_delete(manager, happen):
    delete = manager.delete

    def overtaken(path, **conditions):
        happen()
        delete(path, **conditions)

    manager.delete = overtaken


@pytest.mark.parametrize(
    ("meddle", "is_stale"),
    [
        (lambda manager: manager.change("workload", REQUEUE), True),
        (Server.delete_workload, True),
        (lambda manager: manager.delete_workload(by_force=True), False),
    ],
    ids=["edited", "deleted", "deleted by force"],
)
async def test_nothing_that_is_done_to_its_workload_lets_it_start(meddle, is_stale):
    manager, hub, could_start = manager_with_a_job(), Server(), []
    manager.is_stale = is_stale
    just_before_its_delete(
        manager, lambda: (meddle(manager), could_start.append(manager.may_start()))
    )
    await mover(manager, hub).move_waiting()
    assert could_start == [False] and hub.may_start()


async def test_a_job_that_is_edited_just_before_its_delete_goes_back_to_its_queue():
    manager, hub = manager_with_a_job(), Server()
    before = deepcopy(manager.job["metadata"])
    just_before_its_delete(manager, lambda: manager.change("job", {"spec": {"parallelism": 7}}))
    await mover(manager, hub).move_waiting()
    assert manager.may_start() and hub.job is None and not is_touched(manager.workload)
    assert labels_of(manager.job) == before["labels"] and not annotations_of(manager.job)


async def test_a_job_that_is_cancelled_on_both_sides_in_mid_move_leaves_no_finalizer():
    manager, hub = manager_with_a_job(), Server()

    def cancel():
        manager.job = hub.job = hub.workload = None
        raise Unreachable("the line is cut")

    just_before_its_delete(manager, cancel)
    with pytest.raises(Unreachable):
        await mover(manager, hub).move_waiting()
    assert is_held(manager.workload)
    await mover(manager, hub).move_waiting()
    assert not is_held(manager.workload)


async def test_a_job_moves_back_before_kueue_has_seen_that_it_arrived():
    manager, hub = manager_with_a_job(), Server()
    manager.workload["spec"]["queueName"] = holding_queue("queue")
    assert not await mover(manager, hub).has_unfinished_arrivals()
    await mover(manager, hub).move_waiting()
    assert manager.job is None and hub.may_start()


async def test_no_one_waits_for_a_job_that_is_held_and_cannot_move():
    manager = manager_with_a_job(ownerReferences=[{"kind": "CronJob"}])
    manager.get = lambda _: {"spec": {"stopPolicy": "Hold"}}
    await (move := mover(manager, Server())).move_waiting()
    left, said = await _close_if_idle(move)
    assert left == 0 and "on Hold" in said and "1 job can neither move nor start" in said


async def test_no_job_is_left_sealed_by_a_rollback_after_a_move_that_was_cut_off():
    manager, hub = manager_with_a_job(), Server()
    just_before_its_delete(manager, lambda: manager.change("job", {"spec": {"parallelism": 7}}))
    take_back = hub.delete

    def cut_off(path, **conditions):
        take_back(path, **conditions)
        hub.workload = None
        raise Unreachable("the line is cut")

    hub.delete = cut_off
    with pytest.raises(Unreachable):
        await mover(manager, hub).move_waiting()
    assert hub.job is None and not manager.may_start()
    assert await mover(manager, hub, to_hub=False).has_unfinished_arrivals()
    await mover(manager, hub).move_waiting()
    assert hub.may_start()
    assert not await mover(manager, hub, to_hub=False).has_unfinished_arrivals()
