"""What an operator does to a worker or to the fleet, each for a while."""

from functools import partial

from multikueue.dispatch.policy import Mode
from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.dispatch.write_checks import check_write
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.objects import Object, merge_patch
from multikueue.model.resources import MULTIKUEUE_CLUSTER
from multikueue.sim.hub.store import Address, Entry
from multikueue.sim.hub.term import Term
from multikueue.sim.universe import Universe
from multikueue.sim.users import ask_hub

_LOOK_AGAIN_SECONDS = 10


def mark(mode: Mode, universe: Universe, worker: str, seconds: float) -> None:
    def marked(value: str | None) -> Object:
        return {"metadata": {"annotations": {labels.CLUSTER_MODE: value}}}

    address = MULTIKUEUE_CLUSTER, ("", worker)
    _for_a_while(universe, address, marked(mode.value), marked(None), seconds)


def pause(universe: Universe, _: str, seconds: float) -> None:
    address = FLEET, ("", FLEET_NAME)
    _for_a_while(universe, address, {"spec": {"paused": True}}, {"spec": {"paused": None}}, seconds)


def _for_a_while(
    universe: Universe, address: Address, change: Object, undo: Object, seconds: float
) -> None:
    def undo_for_sure() -> None:
        """A hub may crash before it commits."""
        stored = universe.etcd.entries[address].obj
        if merge_patch(stored, undo) != stored:
            ask_hub(universe, partial(_patch, address, undo))
            universe.timeline.after(_LOOK_AGAIN_SECONDS, undo_for_sure)

    ask_hub(universe, partial(_patch, address, change))
    for later in (seconds, seconds + 250):  # the change itself may be that late
        universe.timeline.after(later, undo_for_sure)


def _patch(address: Address, patch: Object, hub: Term) -> None:
    old = hub.store.latest[address]
    new = merge_patch(old.obj, patch)
    try:
        check_write(hub.dispatcher, address[0], old.obj, new)
    except ApiError:
        return  # such as declaring dead a worker that is connected
    hub.put(address, Entry(new, old.record))
