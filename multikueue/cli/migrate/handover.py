"""Hands one waiting job from one side to the other, as the hub hands one to a worker.

1. Prepare: create it on the new side, in a queue that does not exist.
2. Commit: keep the original from starting, on condition that it still waits. Then note its version
   on the new job.
3. Start: delete the original, on condition of that version, and put the new job in its queue.

At no step can both run, and what is stored on the two sides says how to go on after any of them.
Two runs cannot delete one job each: the new job is taken back only once the original has left the
noted version, and on condition that no other has been noted since.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from multikueue.cli.migrate.original import Original
from multikueue.cli.migrate.sides import NotTaken, Side, Stays
from multikueue.dispatch.onboarding import moving_jobs
from multikueue.dispatch.onboarding.moving_jobs import BOUND_FOR, COMMITTED, MOVED_FROM
from multikueue.model.errors import ApiError
from multikueue.model.objects import Object, annotations_of, key_of, uid_of, version_of
from multikueue.model.resources import WORKLOAD
from multikueue.model.timers import backoff

_TRIES = 20
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 5

T = TypeVar("T")


@dataclass(frozen=True)
class Handover:
    original: Original
    new: Side

    @property
    def path(self) -> str:
        return self.original.path

    async def prepare(self, arriving: Object, *, dry_run: bool = False) -> None:
        await _until_undisturbed(partial(self._prepare, arriving, dry_run))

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

    async def _prepare(self, arriving: Object, dry_run: bool) -> None:
        collection = self.original.kind.resource.path(self.original.key[0])
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        try:
            await self.new.client.create(collection, arriving, query)
        except ApiError as error:
            if error.code == 401 or _is_overloaded(error):
                raise
            if error.reason != "AlreadyExists":
                raise NotTaken(f"{self.new} refuses it: {error}") from None
            if await self._new_job() is None:
                raise NotTaken(f"{self.new} has another job of that name") from None

    async def _finish(self) -> None:
        if (prepared := await self._new_job()) is None:
            raise Stays(f"it was deleted on {self.new} as it moved")
        if BOUND_FOR not in annotations_of(prepared):  # another run has finished it
            return
        if job := await self.original.find():
            version = await self._commit(prepared, job)
            await self.original.side.client.delete(self.path, version=version)
        elif COMMITTED not in annotations_of(prepared):
            raise Stays("it was deleted")
        await _until_undisturbed(self.original.tidy_up)
        await self.new.client.patch(self.path, moving_jobs.release_patch(prepared))

    async def _commit(self, prepared: Object, job: Object) -> str:
        """Returns the version of the original that may be deleted."""
        theirs = await self._new_workload(prepared)
        _check_unchanged(prepared, job)
        job, ours = await self.original.stop(job)
        _check_unchanged(prepared, job)
        if (priority := ours["spec"].get("priority", 0)) != theirs["spec"].get("priority", 0):
            path = WORKLOAD.path(*key_of(theirs))
            await self.new.client.patch(path, {"spec": {"priority": priority}})
        marks = {"uid": uid_of(prepared), "annotations": {COMMITTED: version_of(job)}}
        await self.new.client.patch(self.path, {"metadata": marks})
        return version_of(job)

    async def _take_back(self) -> bool:
        prepared, job = await self._new_job(), await self.original.find()
        if not job:
            await self.original.tidy_up()
        notes = annotations_of(prepared or {})
        if prepared and (BOUND_FOR not in notes or (COMMITTED in notes and not job)):
            return False
        voided = await self.original.void(job) if job else None
        if prepared:
            await self.new.client.delete(self.path, version=version_of(prepared))
        if voided:
            await self.original.give_back(*voided)
        return True

    async def _new_workload(self, prepared: Object) -> Object:
        """A manager stores any job, but queues only those for which it makes a Workload."""
        kind = self.original.kind
        name = kind.workload_name(self.original.key[1], uid_of(prepared))
        if (found := await self.new.workload_of(kind, prepared, name)) is None:
            advice = "see that its Kueue manages this kind of job in that namespace"
            raise NotTaken(f"{self.new} makes no Workload for it; {advice}")
        return found

    async def _new_job(self) -> Object | None:
        found = await self.new.client.find(self.path)
        return found if annotations_of(found or {}).get(MOVED_FROM) == self.original.uid else None


def _check_unchanged(prepared: Object, job: Object) -> None:
    if not moving_jobs.is_made_from(prepared, job):
        raise Stays("it was changed as it moved")


def _is_overloaded(error: ApiError) -> bool:
    """A busy Kueue shows as a webhook that does not answer in time."""
    return error.code == 429 or error.code >= 500


async def _until_undisturbed(steps: Callable[[], Awaitable[T]]) -> T:
    """They start again from their reads when something that they write has changed or gone."""
    for tries in range(1, _TRIES + 1):
        try:
            return await steps()
        except ApiError as error:
            if _is_overloaded(error):
                pause = backoff(tries, first=_FIRST_PAUSE_SECONDS, longest=_LONGEST_PAUSE_SECONDS)
                await asyncio.sleep(pause)
            elif error.code not in (404, 409):
                raise
    return await steps()
