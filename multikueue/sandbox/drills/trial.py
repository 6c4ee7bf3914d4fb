"""One run of one drill: load, fault, repair, and the checker's verdict."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import msgspec

from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME, Top, Tree
from multikueue.kube.client import KubeClient
from multikueue.model.errors import Problem
from multikueue.sandbox.drills.fleet import WORKERS, DrillFleet
from multikueue.sandbox.drills.load import Load
from multikueue.sandbox.drills.results import Event, Result
from multikueue.sandbox.drills.stage import Drill, Stage
from multikueue.sandbox.drills.waiting import Failure, expecting, until
from multikueue.sandbox.guarantees.checker import checking
from multikueue.sandbox.guarantees.verdict import Breach

_WARM_UP_SECONDS = 0.5


async def run_trial(
    fleet: DrillFleet, name: str, drill: Drill, number: int, show: Callable[[Event], None]
) -> Result:
    """`number` is the round. It leaves the fleet mended, and with no job."""
    hub = (await fleet.replicas.standbys())[0].client
    failures: list[str] = []
    async with checking(hub, fleet.worker_clients) as checker:
        load = Load(hub, fleet.worker_clients, checker, f"{name}-{number}")
        stage = Stage(fleet, hub, load, show)
        async with _noting(failures), load.steady():
            await _warm_up(stage)
            await drill(stage)
        failures += [str(await each.ended()) for each in fleet.processes if not each.running]
        await fleet.mend()
        async with _noting(failures):
            await load.finish()
            stage.note("the load has stopped, and every job has finished")
        verdict = await checker.verdict()
        async with _noting(failures):
            await load.delete_all()
            async with expecting("all quota to be given back"):
                await until(lambda: _is_idle(hub))
        left = await checker.leftovers()
    stage.note("the jobs are deleted, and the workers searched for what they left")
    breaches = [violation.breach for violation in verdict.violations]
    moved = min(stage.moves, verdict.reruns)
    if twice := verdict.reruns - moved:
        failures.append(f"jobs were run again with no preemption or move to ask for it: {twice}")
    return Result(
        drill=name,
        round=number,
        timeline=stage.timeline,
        seconds_to_recover=stage.seconds_to_recover,
        jobs=verdict.jobs,
        jobs_lost=breaches.count(Breach.LOST),
        jobs_run_twice=twice,
        jobs_moved=moved,
        objects_left=len(left) or breaches.count(Breach.LEFT_BEHIND),
        failures=[*map(str, (*verdict.violations, *left)), *failures],
    )


async def _warm_up(stage: Stage) -> None:
    """Two of the long jobs are free to run anywhere, so that a wrong move would be seen."""
    async with expecting("a long job to run on each worker"):
        await asyncio.gather(*map(stage.load.start_endless, (*WORKERS, None, None)))
    stage.note("long jobs run on both workers, and short ones keep coming")
    await asyncio.sleep(_WARM_UP_SECONDS)


@asynccontextmanager
async def _noting(failures: list[str]) -> AsyncIterator[None]:
    """The checker still gets its say."""
    try:
        yield
    except (Failure, Problem) as failure:
        failures.append(str(failure))


async def _is_idle(hub: KubeClient) -> bool:
    tree = msgspec.convert(await hub.get(FLEET.path("", FLEET_NAME, "tree")), Tree)
    top = msgspec.convert(await hub.get(FLEET.path("", FLEET_NAME, "top")), Top)
    used = [quota.used for tenant in tree.tenants for quota in tenant.quotas]
    used += [each.used for cluster in top.clusters for each in cluster.resources]
    return not any(used) and not any(cluster.trouble for cluster in top.clusters)
