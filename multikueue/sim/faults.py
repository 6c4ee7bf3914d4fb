"""What goes wrong. Each fault takes the worker that it strikes, if it needs one, and its length."""

from collections.abc import Callable
from functools import partial

from multikueue.dispatch.policy import Mode
from multikueue.model import labels
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.objects import key_of
from multikueue.model.resources import CLUSTER_QUEUE, JOB, WORKLOAD, Resource
from multikueue.sim import operators
from multikueue.sim.hub.link import Link
from multikueue.sim.hub.wire import Refusal
from multikueue.sim.universe import Universe

Fault = Callable[[Universe, str, float], None]


def _crash(universe: Universe, _: str, seconds: float) -> None:
    universe.hubs.crash(seconds)


def _freeze(universe: Universe, _: str, seconds: float) -> None:
    universe.hubs.freeze(seconds)


def _slow_etcd(universe: Universe, _: str, seconds: float) -> None:
    universe.etcd.slow_until = universe.timeline.now + seconds


def _storm(universe: Universe, worker: str, seconds: float) -> None:
    universe.wires[worker].stormy_until = universe.timeline.now + seconds


def _partition(universe: Universe, worker: str, seconds: float) -> None:
    wire = universe.wires[worker]
    wire.cut_until = max(wire.cut_until, universe.timeline.now + seconds)
    for link in _links(universe, worker):
        link.go_silent(seconds)


def _declare_dead(universe: Universe, worker: str, seconds: float) -> None:
    _partition(universe, worker, seconds)
    declare = partial(operators.mark, Mode.DEAD, universe, worker, seconds / 2)
    universe.timeline.after(seconds / 2, declare)


def _drop(universe: Universe, worker: str, _: float) -> None:
    for link in _links(universe, worker):
        link.break_off()


def _lag(resource: Resource, universe: Universe, worker: str, seconds: float) -> None:
    for link in _links(universe, worker):
        if watch := link.watches.get(resource):
            watch.stall(seconds)


def _expire(resource: Resource, universe: Universe, worker: str, seconds: float) -> None:
    for link in _links(universe, worker):
        if watch := link.watches.get(resource):
            watch.expire(seconds)


def _refuse(method: str, code: int, universe: Universe, worker: str, seconds: float) -> None:
    universe.wires[worker].refusals.append(Refusal(method, code, universe.timeline.now + seconds))


def _stall_agent(universe: Universe, worker: str, seconds: float) -> None:
    universe.clusters[worker].agent.freeze(seconds)


def _stall_controllers(universe: Universe, worker: str, seconds: float) -> None:
    universe.clusters[worker].controllers.freeze(seconds)


def _delete_copy(universe: Universe, worker: str, _: float) -> None:
    """Never a finished one: a result that is destroyed unseen is beyond any hub."""
    api = universe.clusters[worker].api
    if copies := [job for job in api.select(JOB, labels.HUB_ID) if not BATCH_JOB.result(job)]:
        api.delete(JOB, key_of(universe.timeline.dice.choice(copies)))


def _links(universe: Universe, worker: str) -> list[Link]:
    return [hub.links[worker] for hub in universe.hubs.running]


FAULTS: dict[str, tuple[int, Fault]] = {
    "the hub crashes, for {seconds}": (6, _crash),
    "the hub freezes for {seconds}": (6, _freeze),
    "etcd is slow for {seconds}": (2, _slow_etcd),
    "calls to {worker} are lost, late or repeated for {seconds}": (8, _storm),
    "{worker} is cut off for {seconds}": (5, _partition),
    "the connection to {worker} drops": (3, _drop),
    "the watch of Jobs on {worker} lags by {seconds}": (3, partial(_lag, JOB)),
    "the watch of Workloads on {worker} lags by {seconds}": (3, partial(_lag, WORKLOAD)),
    "the watch of queues on {worker} lags by {seconds}": (1, partial(_lag, CLUSTER_QUEUE)),
    "the watch of Jobs on {worker} expires for {seconds}": (2, partial(_expire, JOB)),
    "the watch of Workloads on {worker} expires for {seconds}": (2, partial(_expire, WORKLOAD)),
    "{worker} forbids creates for {seconds}": (1, partial(_refuse, "POST", 403)),
    "{worker} calls jobs invalid for {seconds}": (1, partial(_refuse, "POST", 422)),
    "{worker} forbids patches for {seconds}": (1, partial(_refuse, "PATCH", 403)),
    "{worker} fails deletes for {seconds}": (1, partial(_refuse, "DELETE", 500)),
    "{worker} fails reads for {seconds}": (1, partial(_refuse, "GET", 500)),
    "{worker}'s agent stalls for {seconds}": (3, _stall_agent),
    "{worker}'s Job controller and garbage collector stall for {seconds}": (2, _stall_controllers),
    "{worker} is cordoned for {seconds}": (1, partial(operators.mark, Mode.CORDONED)),
    "{worker} is drained for {seconds}": (2, partial(operators.mark, Mode.DRAINING)),
    "{worker} is cut off for {seconds}, and wrongly declared dead": (1, _declare_dead),
    "the fleet is paused for {seconds}": (1, operators.pause),
    "someone deletes a copy on {worker}": (4, _delete_copy),
}
"""By how the story tells it, each with its weight."""
