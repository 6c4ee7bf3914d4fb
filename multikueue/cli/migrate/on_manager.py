"""Keeps a job from starting on a manager, whatever is done to its Workload meanwhile.

The job's delete cannot depend on its Workload, so that is *sealed*: it is marked Finished, on
condition that it still waits. No edit of its spec undoes that. Kueue's scheduler does not look at
versions and may yet give it quota, but MultiKueue sends no finished Workload to a worker.

Kueue would replace a Workload that is deleted, so a finalizer keeps this one. In case someone takes
that off too, the job's label names a *siding*, a queue that neither the manager nor a worker has.
"""

import time
from dataclasses import dataclass

from multikueue.cli.migrate.original import Original
from multikueue.cli.migrate.sides import Stays
from multikueue.dispatch.onboarding import moving_jobs
from multikueue.dispatch.onboarding.moving_jobs import CLAIMED, SEAL, is_held, is_sealed
from multikueue.model.conditions import condition, conditions_of, is_true, with_condition
from multikueue.model.labels import IN_USE_FINALIZER
from multikueue.model.objects import Object, annotations_of, is_terminating
from multikueue.model.workload_states import is_active


@dataclass(frozen=True)
class OnManager(Original):
    siding: str

    def check_waits(self, job: Object, workload: Object) -> None:
        if why := moving_jobs.why_placed(workload):
            raise Stays(why)
        if not is_active(workload):
            raise Stays("it is deactivated")

    async def stop(self, job: Object) -> tuple[Object, Object]:
        workload = await self.side.workload_of(self.kind, job, self.workload_name)
        if workload is None:
            raise Stays("it has no Workload")
        self.check_waits(job, workload)
        await self._seal(workload)
        job = await self._claim(moving_jobs.marks_for(job, self.siding))
        # A write, so that a run which read the Workload before this claim cannot unseal it.
        marks = {"annotations": {CLAIMED: annotations_of(job)[CLAIMED]}}
        workload = await self.side.client.patch(self.workload_path, {"metadata": marks})
        if not (is_sealed(workload) and is_held(workload)):
            raise Stays("its Workload was changed as it moved")
        self.check_waits(job, workload)
        return job, workload

    async def void(self, job: Object) -> tuple[Object, Object | None] | None:
        workload = await self.side.client.find(self.workload_path)
        if not (moving_jobs.is_claimed(job) or (workload and moving_jobs.is_touched(workload))):
            return None
        can_requeue = self.kind.is_suspended(job)
        return await self._claim(moving_jobs.marks_for(job, None) if can_requeue else {}), workload

    async def give_back(self, claimed: Object, workload: Object | None) -> None:
        if workload and is_sealed(workload):
            others = [each for each in conditions_of(workload) if each["type"] != "Finished"]
            workload = await self._set_conditions(workload, others)
        if workload and (moving_jobs.is_touched(workload) or _lacks_kueues_finalizer(workload)):
            # Kueue queues it again only at this second change, and took its own finalizer off.
            restored = [IN_USE_FINALIZER] if _lacks_kueues_finalizer(workload) else []
            await self._let_go(workload, restored)
        await self._disclaim(claimed)

    async def tidy_up(self) -> None:
        workload = await self.side.client.find(self.workload_path)
        if workload and is_held(workload):
            await self._let_go(workload, [])

    async def _seal(self, workload: Object) -> None:
        if is_sealed(workload):
            return
        if not is_held(workload):
            marks = {"finalizers": [*_finalizers(workload), CLAIMED]}
            workload = await self._change(self.workload_path, workload, {"metadata": marks})
        seal = condition("Finished", True, SEAL, "its job is moving to a hub", time.time())
        await self._set_conditions(workload, with_condition(conditions_of(workload), seal))

    async def _set_conditions(self, workload: Object, conditions: list[Object]) -> Object:
        patch = {"status": {"conditions": conditions}}
        return await self._change(f"{self.workload_path}/status", workload, patch)

    async def _let_go(self, workload: Object, restored: list[str]) -> None:
        kept = [each for each in _finalizers(workload) if each != CLAIMED]
        marks = {"finalizers": [*kept, *restored], "annotations": {CLAIMED: None}}
        await self._change(self.workload_path, workload, {"metadata": marks})


def _finalizers(workload: Object) -> list[str]:
    return workload["metadata"].get("finalizers") or []


def _lacks_kueues_finalizer(workload: Object) -> bool:
    is_over = is_terminating(workload) or is_true(workload, "Finished")
    return not is_over and IN_USE_FINALIZER not in _finalizers(workload)
