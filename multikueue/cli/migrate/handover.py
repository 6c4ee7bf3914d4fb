"""Hands one waiting job from one side to the other, as the hub hands one to a worker.

1. Prepare: create it on the new side, in a queue that does not exist.
2. Commit: deactivate the original, on condition that it still waits, and say so on the new job.
3. Start: delete the original, and put the new job in its queue.

At no step can both run, and what is stored on the two sides says how to go on after any of them.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from multikueue.cli.migrate.sides import Side
from multikueue.dispatch.onboarding.moving_jobs import (
    BOUND_FOR,
    COMMITTED,
    MOVED_FROM,
    release_patch,
    why_placed,
)
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds import JobKind
from multikueue.model.objects import Key, Object, annotations_of
from multikueue.model.resources import WORKLOAD

_WORKLOAD_SECONDS = 20
_LOOK_SECONDS = 0.1


class Stays(Problem):
    """The job is left on the old side, as it was."""


class NotTaken(Stays):
    """Because the new side would not have it."""


class _Placed(Stays):
    """Because the old side has given it quota."""


@dataclass(frozen=True)
class Handover:
    old: Side
    new: Side
    kind: JobKind
    key: Key
    uid: str
    """The original's."""
    workload: str
    """The name of the original's, if it has one."""

    @property
    def path(self) -> str:
        return self.kind.resource.path(*self.key)

    async def prepare(self, arriving: Object, *, dry_run: bool = False) -> Object:
        collection = self.kind.resource.path(self.key[0])
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        try:
            return await self.new.client.create(collection, arriving, query)
        except ApiError as error:
            if error.code in (401, 429) or error.code >= 500:
                raise
            if error.reason != "AlreadyExists":
                raise NotTaken(f"{self.new} refuses it: {error}") from None
        if (prepared := await self._prepared()) is None:
            raise NotTaken(f"{self.new} has another job of that name")
        return prepared

    async def finish(self, prepared: Object) -> None:
        """Raises Stays, once it has taken back what was prepared."""
        try:
            await self._commit(prepared)
        except Stays as why:
            if await self._withdraw(even_if_committed=isinstance(why, _Placed)):
                raise
        try:
            await self.old.client.delete(self.path, uid=self.uid)
        except ApiError as error:
            if error.code not in (404, 409):  # it is gone, and another job may have its name
                raise
        await self.new.client.patch(self.path, release_patch(prepared))

    async def _commit(self, prepared: Object) -> None:
        original = await self.old.client.find(self.path)
        if original is None or original["metadata"]["uid"] != self.uid:
            raise Stays("it was deleted")
        theirs = await self._new_workload(prepared)
        ours = await self._deactivate()
        if (priority := ours["spec"].get("priority", 0)) != theirs["spec"].get("priority", 0):
            path = WORKLOAD.path(self.key[0], theirs["metadata"]["name"])
            await self.new.client.patch(path, {"spec": {"priority": priority}})
        marks = {"uid": prepared["metadata"]["uid"], "annotations": {COMMITTED: "true"}}
        await self.new.client.patch(self.path, {"metadata": marks})

    async def _new_workload(self, prepared: Object) -> Object:
        """A manager stores any job, but queues only those for which it makes a Workload."""
        name = self.kind.workload_name(self.key[1], prepared["metadata"]["uid"])
        with suppress(TimeoutError):
            async with asyncio.timeout(_WORKLOAD_SECONDS):
                while not (found := await self.new.client.find(WORKLOAD.path(self.key[0], name))):
                    await asyncio.sleep(_LOOK_SECONDS)
                return found
        advice = "see that it manages this kind, and has the job's priority class"
        raise NotTaken(f"{self.new} makes no Workload for it; {advice}")

    async def _deactivate(self) -> Object:
        path = WORKLOAD.path(self.key[0], self.workload)
        while workload := self.workload and await self.old.client.find(path):
            if why := why_placed(workload):
                raise _Placed(why)
            unchanged = {"resourceVersion": workload["metadata"]["resourceVersion"]}
            try:
                await self.old.client.patch(
                    path, {"metadata": unchanged, "spec": {"active": False}}
                )
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
            else:
                return workload
        raise Stays("it has no Workload")

    async def _withdraw(self, *, even_if_committed: bool) -> bool:
        """False if the move is committed, by an earlier run or by one that is under way."""
        while prepared := await self._prepared():
            if COMMITTED in annotations_of(prepared) and not even_if_committed:
                return False
            try:
                version = prepared["metadata"]["resourceVersion"]
                await self.new.client.delete(self.path, version=version)
                break
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
        return True

    async def _prepared(self) -> Object | None:
        found = await self.new.client.find(self.path)
        notes = annotations_of(found or {})
        return found if BOUND_FOR in notes and notes.get(MOVED_FROM) == self.uid else None
