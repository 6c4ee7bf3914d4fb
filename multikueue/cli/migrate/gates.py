"""Opens a ClusterQueue, and puts one on Hold without stopping a job that is just starting.

Kueue's Hold takes back the quota of a job that a worker may have started already. So a manager's
queue is first *fenced*: its selector is made to match no namespace, which keeps out new jobs and
leaves the others be. If no job has yet to start after that, none can be caught by the Hold.
"""

from collections.abc import Awaitable, Callable, Sized

from multikueue.cli.migrate.sides import Side
from multikueue.model.conditions import find_condition
from multikueue.model.errors import Problem
from multikueue.model.objects import Object, dig
from multikueue.model.resources import CLUSTER_QUEUE

FENCE = {"key": "multikueue.dev/closing", "operator": "Exists"}


async def reopen(side: Side, name: str) -> None:
    await _unfence(side, name, stopPolicy="None")


async def hold_if_none(side: Side, name: str, unstarted: Callable[[], Awaitable[Sized]]) -> bool:
    """Returns whether it is now stopped. It is not while that would strand or stop a job."""
    queue = await _unfence(side, name)  # a run may have been cut off
    if dig(queue, "spec", "stopPolicy") not in (None, "None"):
        return True
    if await unstarted():
        return False
    if side.is_hub or dig(queue, "spec", "namespaceSelector") is None:  # which matches none
        await _change(side, name, {"stopPolicy": "Hold"})
        return True
    try:
        fenced = await _change(side, name, _selecting([*_terms(queue), FENCE]))
        await _until_heeded(side, fenced)
        if await unstarted():
            return False
        # By its generation, since another run may have lifted the fence meanwhile.
        latest = await side.client.get(CLUSTER_QUEUE.path(name=name))
        if latest["metadata"]["generation"] != fenced["metadata"]["generation"]:
            return False
        await _change(side, name, {"stopPolicy": "Hold"})
        return True
    finally:
        await _unfence(side, name)


async def _until_heeded(side: Side, queue: Object) -> None:
    async def is_heeded() -> bool:
        latest = await side.client.get(CLUSTER_QUEUE.path(name=queue["metadata"]["name"]))
        seen = dig(find_condition(latest, "Active"), "observedGeneration")
        return bool((seen or 0) >= queue["metadata"]["generation"])

    if not await side.patience.until(is_heeded, kind=None):
        raise Problem(f"Kueue on {side} does not heed a change of its queue; see that it runs")


async def _unfence(side: Side, name: str, **spec: str) -> Object:
    queue = await side.client.get(CLUSTER_QUEUE.path(name=name))
    change: Object = dict(spec)
    if FENCE in _terms(queue):
        change |= _selecting([term for term in _terms(queue) if term != FENCE])
    return await _change(side, name, change) if change else queue


async def _change(side: Side, name: str, spec: Object) -> Object:
    return await side.client.patch(CLUSTER_QUEUE.path(name=name), {"spec": spec})


def _terms(queue: Object) -> list[Object]:
    return dig(queue, "spec", "namespaceSelector", "matchExpressions") or []


def _selecting(terms: list[Object]) -> Object:
    return {"namespaceSelector": {"matchExpressions": terms or None}}
