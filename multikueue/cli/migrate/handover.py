"""Hands one waiting job from one side to the other, as the hub hands one to a worker.

1. Prepare: create it on the new side, in a queue that does not exist.
2. Commit: claim the original and deactivate it, on condition that it still waits. Then note its
   version on the new job.
3. Start: delete the original, on condition of that version, and put the new job in its queue.

At no step can both run, and what is stored on the two sides says how to go on after any of them.
Two runs cannot delete one job each: the new job is taken back only once the original has left the
noted version, and on condition that no other has been noted since.

Kueue's scheduler does not look at versions, so it may give quota to the original after it is
deactivated. That starts nothing: MultiKueue copies `spec.active` to the workers, and none admits
an inactive Workload. Nor can the manager admit it alone, since a MultiKueue check must cover all of
a queue's flavors. So the move goes on once Kueue has taken the quota back.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar
from uuid import uuid4

from multikueue.cli.migrate.sides import Side
from multikueue.dispatch.onboarding import moving_jobs
from multikueue.dispatch.onboarding.moving_jobs import BOUND_FOR, CLAIMED, COMMITTED, MOVED_FROM
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, annotations_of
from multikueue.model.resources import WORKLOAD
from multikueue.model.workload_states import is_active

_PATIENCE_SECONDS = 20
_TRIES = 20

T = TypeVar("T")


class Stays(Problem):
    """The job is left on the old side, as it was."""


class NotTaken(Stays):
    """Because the new side would not have it."""


@dataclass(frozen=True)
class Handover:
    old: Side
    new: Side
    kind: JobKind
    key: Key
    uid: str
    """The original's."""
    workload: str
    """The name of the original's."""

    @property
    def path(self) -> str:
        return self.kind.resource.path(*self.key)

    async def prepare(self, arriving: Object, *, dry_run: bool = False) -> None:
        collection = self.kind.resource.path(self.key[0])
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        try:
            await self.new.client.create(collection, arriving, query)
        except ApiError as error:
            if error.code in (401, 429) or error.code >= 500:
                raise
            if error.reason != "AlreadyExists":
                raise NotTaken(f"{self.new} refuses it: {error}") from None
            if await self._new_job() is None:
                raise NotTaken(f"{self.new} has another job of that name") from None

    async def finish(self) -> None:
        """Raises Stays, once it has taken back what was done."""
        try:
            await _until_undisturbed(self._finish)
        except Stays:
            if await self.take_back():
                raise
            await _until_undisturbed(self._finish)

    async def take_back(self) -> bool:
        """False if it is too late, since another run has deleted the original."""
        return await _until_undisturbed(self._take_back)

    async def _finish(self) -> None:
        if (prepared := await self._new_job()) is None:
            raise Stays(f"it was deleted on {self.new} as it moved")
        if BOUND_FOR not in annotations_of(prepared):  # another run has finished it
            return
        if original := await self._original():
            await self.old.client.delete(self.path, version=await self._commit(prepared, original))
        elif COMMITTED not in annotations_of(prepared):
            raise Stays("it was deleted")
        await self.new.client.patch(self.path, moving_jobs.release_patch(prepared))

    async def _commit(self, prepared: Object, original: Object) -> str:
        """Returns the version of the original that may be deleted."""
        theirs = await self._new_workload(prepared)
        if not moving_jobs.is_claimed(original):
            await self._waiting_workload(original)
            original = await self._claim()
        ours = await self._waiting_workload(original)
        if is_active(ours):
            await self._set_active(ours, False)
            latest: Object | None = await self._claim()  # anew, in case another run gave it up
        else:
            latest = await self._original()
        if (priority := ours["spec"].get("priority", 0)) != theirs["spec"].get("priority", 0):
            path = WORKLOAD.path(self.key[0], theirs["metadata"]["name"])
            await self.new.client.patch(path, {"spec": {"priority": priority}})
        if is_active(await self._waiting_workload(original)):
            raise Stays("it was resumed as it moved")
        if not (latest and moving_jobs.is_claimed(latest)):
            raise Stays("it was changed or deleted as it moved")
        if not moving_jobs.is_made_from(prepared, latest):
            raise Stays("it was changed as it moved")
        version: str = latest["metadata"]["resourceVersion"]
        marks = {"uid": prepared["metadata"]["uid"], "annotations": {COMMITTED: version}}
        await self.new.client.patch(self.path, {"metadata": marks})
        return version

    async def _take_back(self) -> bool:
        prepared, original = await self._new_job(), await self._original()
        notes = annotations_of(prepared or {})
        if prepared and (BOUND_FOR not in notes or (COMMITTED in notes and not original)):
            return False
        claimed = original and moving_jobs.is_claimed(original) and await self._claim()
        if prepared:
            await self.new.client.delete(self.path, version=prepared["metadata"]["resourceVersion"])
        if claimed:
            await self._give_up(annotations_of(claimed)[CLAIMED])
        return True

    async def _give_up(self, claim: str) -> None:
        workload = await self.old.client.find(WORKLOAD.path(self.key[0], self.workload))
        if workload and not is_active(workload):
            await self._set_active(workload, True)
        original = await self._original()
        if original and annotations_of(original).get(CLAIMED) == claim:  # or it is another run's
            version = original["metadata"]["resourceVersion"]
            marks = {"resourceVersion": version, "annotations": {CLAIMED: None}}
            await self.old.client.patch(self.path, {"metadata": marks})

    async def _claim(self) -> Object:
        """Each claim is a change, so it also voids any version that was noted before."""
        marks = {"uid": self.uid, "annotations": {CLAIMED: uuid4().hex}}
        return await self.old.client.patch(self.path, {"metadata": marks})

    async def _set_active(self, workload: Object, active: bool) -> None:
        unchanged = {"resourceVersion": workload["metadata"]["resourceVersion"]}
        path = WORKLOAD.path(self.key[0], self.workload)
        await self.old.client.patch(path, {"metadata": unchanged, "spec": {"active": active}})

    async def _waiting_workload(self, original: Object) -> Object:
        def is_settled(workload: Object | None) -> bool:
            return not (workload and moving_jobs.has_late_quota(original, workload))

        path = WORKLOAD.path(self.key[0], self.workload)
        workload = await self.old.find_when(path, is_settled, time.monotonic() + _PATIENCE_SECONDS)
        if workload is None:
            raise Stays("it has no Workload")
        if why := moving_jobs.why_placed(workload) or moving_jobs.why_parked(original, workload):
            raise Stays(why)
        return workload

    async def _new_workload(self, prepared: Object) -> Object:
        """A manager stores any job, but queues only those for which it makes a Workload."""
        name = self.kind.workload_name(self.key[1], prepared["metadata"]["uid"])
        path, deadline = WORKLOAD.path(self.key[0], name), time.monotonic() + _PATIENCE_SECONDS
        async with self.new.looking:
            found = await self.new.find_when(path, bool, deadline)
        if found is None:
            advice = "see that it manages this kind, and has the job's priority class"
            raise NotTaken(f"{self.new} makes no Workload for it; {advice}")
        return found

    async def _original(self) -> Object | None:
        found = await self.old.client.find(self.path)
        return found if moving_jobs.is_alive(found, self.uid) else None

    async def _new_job(self) -> Object | None:
        found = await self.new.client.find(self.path)
        return found if annotations_of(found or {}).get(MOVED_FROM) == self.uid else None


async def _until_undisturbed(steps: Callable[[], Awaitable[T]]) -> T:
    """They start again from their reads when something that they write has changed or gone."""
    for _ in range(_TRIES):
        try:
            return await steps()
        except ApiError as error:
            if error.code not in (404, 409):
                raise
    return await steps()
