"""Hands one waiting job from one side to the other, as the hub hands one to a worker.

1. Prepare: create it on the new side, in a queue that does not exist.
2. Commit: claim the original and set its Workload aside, on condition that it still waits. Then
   note its version on the new job.
3. Start: delete the original, on condition of that version, and put the new job in its queue.

At no step can both run, and what is stored on the two sides says how to go on after any of them.
Two runs cannot delete one job each: the new job is taken back only once the original has left the
noted version, and on condition that no other has been noted since.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar
from uuid import uuid4

from multikueue.cli.migrate.old_workload import OldWorkload
from multikueue.cli.migrate.sides import NotTaken, Side, Stays
from multikueue.dispatch.onboarding import moving_jobs
from multikueue.dispatch.onboarding.moving_jobs import BOUND_FOR, CLAIMED, COMMITTED, MOVED_FROM
from multikueue.model.errors import ApiError
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, annotations_of, merge_patch
from multikueue.model.resources import WORKLOAD
from multikueue.model.workload_states import is_active

_PATIENCE_SECONDS = 20
_TRIES = 20

T = TypeVar("T")


@dataclass(frozen=True)
class Handover:
    old: Side
    new: Side
    kind: JobKind
    key: Key
    uid: str
    """The original's."""
    workload: OldWorkload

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
            await self.workload.waiting(original)
            original = await self._claim()
        ours = await self.workload.waiting(original)
        if is_active(ours):
            await self.workload.deactivate(ours)
            latest: Object | None = await self._claim()  # anew, in case another run gave it up
        else:
            latest = await self._original()
        if (priority := ours["spec"].get("priority", 0)) != theirs["spec"].get("priority", 0):
            path = WORKLOAD.path(self.key[0], theirs["metadata"]["name"])
            await self.new.client.patch(path, {"spec": {"priority": priority}})
        if not (latest and moving_jobs.is_claimed(latest)):
            raise Stays("it was changed or deleted as it moved")
        if not moving_jobs.is_made_from(prepared, latest):
            raise Stays("it was changed as it moved")
        await self.workload.set_aside(latest)
        if not self.old.is_hub:
            latest = await self._claim(moving_jobs.marks_for(latest, self.workload.siding))
            await self.workload.check_is_aside()
        version: str = latest["metadata"]["resourceVersion"]
        marks = {"uid": prepared["metadata"]["uid"], "annotations": {COMMITTED: version}}
        await self.new.client.patch(self.path, {"metadata": marks})
        return version

    async def _take_back(self) -> bool:
        prepared, original = await self._new_job(), await self._original()
        notes = annotations_of(prepared or {})
        if prepared and (BOUND_FOR not in notes or (COMMITTED in notes and not original)):
            return False
        claimed = None
        if original and moving_jobs.is_claimed(original):
            can_requeue = self.kind.is_suspended(original) and not self.old.is_hub
            claimed = await self._claim(
                moving_jobs.marks_for(original, None) if can_requeue else {}
            )
        if prepared:
            await self.new.client.delete(self.path, version=prepared["metadata"]["resourceVersion"])
        if claimed:
            await self._give_up(claimed)
        return True

    async def _give_up(self, claimed: Object) -> None:
        await self.workload.give_back(claimed)
        claim, original = annotations_of(claimed)[CLAIMED], await self._original()
        if original and annotations_of(original).get(CLAIMED) == claim:  # or it is another run's
            version = original["metadata"]["resourceVersion"]
            marks = {"resourceVersion": version, "annotations": {CLAIMED: None}}
            await self.old.client.patch(self.path, {"metadata": marks})

    async def _claim(self, more: Object | None = None) -> Object:
        """Each claim is a change, so it also voids any version that was noted before."""
        marks = {"uid": self.uid, "annotations": {CLAIMED: uuid4().hex}}
        return await self.old.client.patch(self.path, {"metadata": merge_patch(more or {}, marks)})

    async def _new_workload(self, prepared: Object) -> Object:
        """A manager stores any job, but queues only those for which it makes a Workload."""
        name = self.kind.workload_name(self.key[1], prepared["metadata"]["uid"])
        path, deadline = WORKLOAD.path(self.key[0], name), time.monotonic() + _PATIENCE_SECONDS
        async with self.new.looking:
            found = await self.new.find_when(path, bool, deadline)
        if found is None:
            advice = "see that it manages this kind, and has the job's priority class"
            late = f"{self.new} made no Workload for it within {_PATIENCE_SECONDS} s"
            raise NotTaken(f"{late}; {advice}, or try again if it was only busy")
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
