"""The Workload of a job that is leaving, which must not start while the job is deleted.

Kueue's scheduler does not look at versions, so it may give quota to one that was deactivated. That
starts nothing: MultiKueue copies the spec to the workers, and none admits an inactive Workload. Nor
can the manager admit it alone, since a MultiKueue check must cover all of a queue's flavors.

A user can resume it, though, and on a manager that does not change the job's version. So there it
also goes into a *siding*, a queue that neither the manager nor a worker has. Kueue keeps its queue
equal to the job's label, except while it is evicted, which quota that comes late undoes. So it goes
there once it is evicted, and the label follows. On the hub, a resume changes the job's version.
"""

import time
from dataclasses import dataclass

from multikueue.cli.migrate.sides import Side, Stays
from multikueue.dispatch.onboarding import moving_jobs
from multikueue.model.conditions import is_true
from multikueue.model.errors import Problem
from multikueue.model.labels import QUEUE_NAME
from multikueue.model.objects import Object
from multikueue.model.workload_states import is_active

_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class OldWorkload:
    side: Side
    path: str
    siding: str

    async def waiting(self, job: Object) -> Object:
        """As it is once Kueue has heeded any deactivation by a move. Raises Stays."""

        def is_settled(workload: Object | None) -> bool:
            return not (workload and self._awaits_kueue(job, workload))

        deadline = time.monotonic() + _PATIENCE_SECONDS
        if not is_settled(workload := await self.side.client.find(self.path)):
            async with self.side.looking:
                workload = await self.side.find_when(self.path, is_settled, deadline)
        if workload is None:
            raise Stays("it has no Workload")
        if not is_settled(workload):
            raise Problem(f"Kueue on {self.side} does not heed a deactivation; see that it runs")
        why = None if self._is_in_siding(workload) else moving_jobs.why_placed(workload)
        if why := why or moving_jobs.why_parked(job, workload):
            raise Stays(why)
        return workload

    async def deactivate(self, workload: Object) -> None:
        await self._change(workload, {"active": False})

    async def set_aside(self, job: Object) -> None:
        """Raises Stays."""
        if self._is_in_siding(workload := await self.waiting(job)):
            return
        if is_active(workload):
            raise Stays("it was resumed as it moved")
        if not self.side.is_hub:
            await self._change(workload, {"queueName": self.siding})

    async def check_is_aside(self) -> None:
        workload = await self.side.client.find(self.path)
        if not (workload and self._is_in_siding(workload)):
            raise Stays("it was resumed as it moved")

    async def give_back(self, job: Object) -> None:
        workload = await self.side.client.find(self.path)
        if workload and self._is_in_siding(workload):
            queue = moving_jobs.own_labels(job)[QUEUE_NAME]
            await self._change(workload, {"active": True, "queueName": queue})
        elif workload and not is_active(workload):
            await self._change(workload, {"active": True})

    def _awaits_kueue(self, job: Object, workload: Object) -> bool:
        """To evict it, and to take back any quota that came late."""
        if self.side.is_hub or is_active(workload) or not moving_jobs.is_claimed(job):
            return False
        if is_true(workload, "Admitted") or is_true(workload, "Finished"):
            return False
        return is_true(workload, "QuotaReserved") or not is_true(workload, "Evicted")

    def _is_in_siding(self, workload: Object) -> bool:
        return bool(workload["spec"].get("queueName") == self.siding)

    async def _change(self, workload: Object, spec: Object) -> None:
        unchanged = {"resourceVersion": workload["metadata"]["resourceVersion"]}
        await self.side.client.patch(self.path, {"metadata": unchanged, "spec": spec})
