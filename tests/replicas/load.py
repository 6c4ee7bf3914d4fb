"""Jobs at every step of their dispatch, for a fault to fall among."""

import asyncio
from contextlib import asynccontextmanager

from multikueue.model.errors import Problem
from multikueue.model.resources import JOB
from tests.support.waiting import until

WORKER = "onprem"
_AT_ONCE = 4


class Load:
    def __init__(self, team):
        self.acknowledged = []
        self.refusals = []
        self.is_ending = False
        self._team = team
        self._completed = 0

    async def progresses(self):
        """Until a job that is submitted from now on has run."""
        wanted = self._completed + _AT_ONCE + 1
        await until(lambda: self._completed >= wanted)

    async def submit_in_turn(self, number):
        while not self.is_ending:
            try:
                job = await self._team.submit(seconds=number / 10)
            except Problem as refusal:
                self.refusals.append(refusal)
                await asyncio.sleep(0.1)
            else:
                self.acknowledged.append(job)
                await job.until("Complete")
                self._completed += 1


@asynccontextmanager
async def steady_load(fleet):
    """On leaving, each acknowledged job has run exactly once, and each refusal was a 503."""
    team = await fleet.team(**{WORKER: 100})
    load = Load(team)
    async with asyncio.TaskGroup() as tasks:
        for number in range(_AT_ONCE):
            tasks.create_task(load.submit_in_turn(number))
        await load.progresses()
        yield load
        await load.progresses()
        load.is_ending = True

    async def all_have_ended():  # with those whose submission was left in doubt
        jobs = await fleet.hub.client.items(JOB.path(team.name))
        return all(job["status"].get("completionTime") for job in jobs)

    await until(all_have_ended)
    verdict = await fleet.checker.verdict()
    assert (verdict.violations, verdict.reruns) == ([], 0)
    assert verdict.runs == verdict.jobs >= len(load.acknowledged)
    assert {getattr(refusal, "code", refusal) for refusal in load.refusals} <= {503}
