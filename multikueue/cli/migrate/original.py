"""A job on the side that it is leaving, which must not start while it is deleted there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from uuid import uuid4

from multikueue.cli.migrate.sides import Side, Stays
from multikueue.dispatch.onboarding import moving_jobs
from multikueue.dispatch.onboarding.moving_jobs import CLAIMED
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, annotations_of, merge_patch, version_of
from multikueue.model.resources import WORKLOAD
from multikueue.model.workload_states import is_active


@dataclass(frozen=True)
class Original(ABC):
    side: Side
    kind: JobKind
    key: Key
    uid: str
    workload_name: str

    @property
    def path(self) -> str:
        return self.kind.resource.path(*self.key)

    @property
    def workload_path(self) -> str:
        return WORKLOAD.path(self.key[0], self.workload_name)

    async def find(self) -> Object | None:
        found = await self.side.client.find(self.path)
        return found if moving_jobs.is_alive(found, self.uid) else None

    @abstractmethod
    def check_waits(self, job: Object, workload: Object) -> None:
        """Raises Stays."""

    @abstractmethod
    async def stop(self, job: Object) -> tuple[Object, Object]:
        """A version at which it cannot start, and its Workload. Raises Stays."""

    @abstractmethod
    async def void(self, job: Object) -> tuple[Object, Object | None] | None:
        """Changes it, if a move has touched it. Returns what `give_back` takes."""

    @abstractmethod
    async def give_back(self, claimed: Object, workload: Object | None) -> None:
        """Lets it start again."""

    @abstractmethod
    async def tidy_up(self) -> None:
        """Once it is gone."""

    async def _claim(self, more: Object | None = None) -> Object:
        """Each claim is a change, so it also voids any version that was noted before."""
        marks = {"uid": self.uid, "annotations": {CLAIMED: uuid4().hex}}
        return await self.side.client.patch(self.path, {"metadata": merge_patch(more or {}, marks)})

    async def _disclaim(self, claimed: Object) -> None:
        claim, job = annotations_of(claimed)[CLAIMED], await self.find()
        if job and annotations_of(job).get(CLAIMED) == claim:  # or it is another run's
            await self._change(self.path, job, {"metadata": {"annotations": {CLAIMED: None}}})

    async def _change(self, path: str, unchanged: Object, patch: Object) -> Object:
        metadata = patch.get("metadata", {}) | {"resourceVersion": version_of(unchanged)}
        return await self.side.client.patch(path, patch | {"metadata": metadata})


class OnHub(Original):
    """It is deactivated. There any change of its Workload is a change of the job."""

    def check_waits(self, job: Object, workload: Object) -> None:
        if why := moving_jobs.why_placed(workload):
            raise Stays(why)
        if not (is_active(workload) or moving_jobs.is_claimed(job)):
            raise Stays("it is deactivated")

    async def stop(self, job: Object) -> tuple[Object, Object]:
        if not moving_jobs.is_claimed(job):
            await self._waiting(job)
            job = await self._claim()
        if is_active(workload := await self._waiting(job)):
            await self._change(self.workload_path, workload, {"spec": {"active": False}})
            latest: Object | None = await self._claim()  # anew, in case another run gave it up
        else:
            latest = await self.find()
        if not (latest and moving_jobs.is_claimed(latest)):
            raise Stays("it was changed or deleted as it moved")
        if is_active(workload := await self._waiting(latest)):
            raise Stays("it was resumed as it moved")
        return latest, workload

    async def void(self, job: Object) -> tuple[Object, Object | None] | None:
        if not moving_jobs.is_claimed(job):
            return None
        return await self._claim(), await self.side.client.find(self.workload_path)

    async def give_back(self, claimed: Object, workload: Object | None) -> None:
        if workload and not is_active(workload):
            await self._change(self.workload_path, workload, {"spec": {"active": True}})
        await self._disclaim(claimed)

    async def tidy_up(self) -> None:
        """Its Workload went with it."""

    async def _waiting(self, job: Object) -> Object:
        if (workload := await self.side.client.find(self.workload_path)) is None:
            raise Stays("it has no Workload")
        self.check_waits(job, workload)
        return workload
