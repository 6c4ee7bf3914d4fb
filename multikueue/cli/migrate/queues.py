"""`multikueue migrate to-hub` and `to-manager`"""

import asyncio
from dataclasses import dataclass

from multikueue.cli.client import terminal
from multikueue.cli.client.jobs.outcomes import REFUSED, tallies_of, tally_lines
from multikueue.cli.formats import Format
from multikueue.cli.migrate import gates
from multikueue.cli.migrate.mover import Mover
from multikueue.cli.migrate.sides import Side
from multikueue.cli.migrate.unqueued import wait_for_workloads
from multikueue.cli.text import counted
from multikueue.dispatch.onboarding.from_manager import checks_of, is_multikueue
from multikueue.dispatch.workers.federation import CONNECTING
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.errors import Problem
from multikueue.model.objects import Object, dig, key_of
from multikueue.model.resources import ADMISSION_CHECK, CLUSTER_QUEUE, MULTIKUEUE_CLUSTER
from multikueue.model.workload_states import in_play

_PAUSE_SECONDS = 2


@dataclass(frozen=True)
class Wish:
    queue: str
    to_hub: bool
    wait: bool
    dry_run: bool
    output: Format


async def move_queue(wish: Wish, hub: Side, manager: Side) -> bool:
    old, new = (manager, hub) if wish.to_hub else (hub, manager)
    await _check_queues(wish.queue, hub, manager, new)
    routes = [await side.routes_to(wish.queue) for side in (old, new)]
    mover = Mover(old, new, wish.queue, routes[0], routes[1], wish.dry_run)
    if await mover.has_unfinished_arrivals():
        other = f"multikueue migrate {'to-manager' if wish.to_hub else 'to-hub'} {wish.queue}"
        raise Problem(f"a move to {old} was interrupted; first finish it with `{other}`")
    try:
        if wish.to_hub:
            mover.unqueued = await wait_for_workloads(manager, mover.old_routes)
        await mover.move_waiting()
        if wish.dry_run:
            terminal.note("This was a dry run, so nothing has moved.")
        else:
            await _switch_over(mover, wish.wait)
    except Problem as problem:
        raise Problem(f"{problem}; no job is lost, so run this again to go on") from None
    except asyncio.CancelledError:
        terminal.note("Interrupted. No job is lost, so run this again to go on.")
        raise
    finally:  # so that it also tells how far it got
        _report(mover, wish.output)
    return all(each.state != REFUSED for each in mover.left)


async def _check_queues(name: str, hub: Side, manager: Side, new: Side) -> None:
    theirs, ours = [await s.client.find(CLUSTER_QUEUE.path(name=name)) for s in (manager, hub)]
    if theirs is None:
        raise Problem(f"the manager has no ClusterQueue {name}")
    checks = filter(is_multikueue, await manager.client.items(ADMISSION_CHECK.path()))
    if not checks_of(theirs) & {key_of(check)[1] for check in checks}:
        raise Problem(f"the manager's ClusterQueue {name} has no MultiKueue admission check")
    if ours is None:
        advice = "apply what `multikueue migrate setup` prints"
        raise Problem(f"the hub has no ClusterQueue {name}; {advice}")
    for check in sorted(checks_of(ours if new.is_hub else theirs)):
        found = await _check_once_connected(new, check)
        if not (found and is_true(found, "Active")):
            why = dig(found and find_condition(found, "Active"), "message") or "it is not active"
            raise Problem(f"{name} could run no job on {new}, because of its check {check}: {why}")


async def _check_once_connected(side: Side, name: str) -> Object | None:
    """Just after a hub starts, its checks are inactive until it has reached a worker."""
    while True:
        clusters = await side.client.items(MULTIKUEUE_CLUSTER.path()) if side.is_hub else []
        troubles = (dig(find_condition(each, "Active"), "message") for each in clusters)
        found = await side.client.find(ADMISSION_CHECK.path(name=name))
        if not found or is_true(found, "Active") or CONNECTING not in troubles:
            return found
        await asyncio.sleep(_PAUSE_SECONDS)


async def _switch_over(mover: Mover, wait: bool) -> None:
    """The new queue opens only now, so that its jobs start by priority and not as they came."""
    await gates.reopen(mover.new, mover.cluster_queue)
    left, said = await _close_if_idle(mover)
    terminal.note(f"{mover.cluster_queue} is open on {mover.new}. {said}")
    if left and not wait:
        terminal.note("Run this again until none is left, or add --wait.")
    while left and wait:
        await asyncio.sleep(_PAUSE_SECONDS)
        await mover.move_waiting()
        left, news = await _close_if_idle(mover)
        if news != said:
            terminal.note(said := news)


async def _close_if_idle(mover: Mover) -> tuple[int, str]:
    """Returns how many jobs of the old queue have still to end or move, and how it stands."""

    async def unstarted() -> list[Object]:
        return [w for w in await mover.unfinished() if in_play(w) and not is_true(w, "Admitted")]

    is_closed = await gates.hold_if_none(mover.old, mover.cluster_queue, unstarted)
    left = list(filter(in_play, await mover.unfinished()))
    waiting = [each for each in left if not is_true(each, "Admitted")]
    if not is_closed:  # a pass may also end just after the last has started
        to_start = counted(len(waiting), "job")
        return len(left) or 1, f"It stays open on {mover.old}, with {to_start} to start."
    running = counted(len(left) - len(waiting), "job")
    said = f"It is on Hold on {mover.old}, with {running} running."
    if stranded := sum(map(mover.has_left, waiting)):
        advice = "set its stopPolicy to None there, or submit them anew"
        said += f" {counted(stranded, 'job')} can neither move nor start: {advice}."
    return len(left) - stranded, said


def _report(mover: Mover, output: Format) -> None:
    outcomes = [*mover.moved, *mover.left]
    if output is Format.JSON:
        terminal.show_json({"items": outcomes, "summary": tallies_of(outcomes)})
    elif outcomes:
        terminal.show(tally_lines(tallies_of(outcomes)))
