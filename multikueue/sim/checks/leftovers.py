"""Once every job is deleted, nothing of any is left: on a worker, in a graph or in memory."""

import gc
import types
from collections.abc import Iterator

from multikueue.dispatch.jobs.job import Job
from multikueue.model.objects import key_of
from multikueue.model.resources import JOB, POD, WORKLOAD
from multikueue.sim.checks.findings import Defect, Finding
from multikueue.sim.hub.term import Term
from multikueue.sim.timeline import Timeline
from multikueue.sim.universe import Universe

_NOT_ITS_STATE = (type, types.ModuleType, Term, Timeline)


def leftovers(universe: Universe) -> Iterator[Finding]:
    for name, cluster in universe.clusters.items():
        for resource in (JOB, WORKLOAD, POD):
            for obj in cluster.api.select(resource):
                yield Finding(Defect.STRAY, f"{resource.kind} {key_of(obj)[1]} on {name}")
    dispatcher, history = universe.hubs.newest.dispatcher, universe.history
    workers = dispatcher.world.federation.workers.values()
    graphs = {"the hub": dispatcher.world.graph} | {w.name: w.live.graph for w in workers if w.live}
    for name, graph in graphs.items():
        for node in (*graph.queues.values(), *graph.cohorts.values()):
            if any(account.used for account in node.accounts.values()):
                yield Finding(Defect.WRONG_BOOKS, f"{node.name} of {name} still has quota in use")
    if path := _path_to_job(dispatcher, {*history.acknowledged, *history.copies}):
        yield Finding(Defect.REMEMBERED, " > ".join(path))


def _path_to_job(root: object, uids: set[str]) -> tuple[str, ...]:
    """It follows every reference, so it also covers state that is added later."""
    seen, reached = {id(root)}, [(root, tuple[str, ...]())]
    for obj, path in reached:
        if isinstance(obj, Job) or (isinstance(obj, str) and obj in uids):
            return *path, type(obj).__name__
        for inner in _referents(obj):
            if id(inner) not in seen and not isinstance(inner, _NOT_ITS_STATE):
                seen.add(id(inner))
                reached.append((inner, (*path, type(obj).__name__)))
    return ()


def _referents(obj: object) -> list[object]:
    if isinstance(obj, types.FunctionType):
        return list(obj.__closure__ or ())
    return [*obj, *obj.values()] if isinstance(obj, dict) else gc.get_referents(obj)
