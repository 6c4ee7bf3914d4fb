"""Keeps a standby's dispatcher up to date, so that a takeover costs nothing for a waiting job.

A dispatcher that does not lead must not act. So it is never asked to settle, no worker is
connected to it, and the jobs that are on workers are kept from it until the takeover.
Whoever follows what this hub stages is also told of what earlier leaders stored.
"""

import asyncio
from collections.abc import Callable

from multikueue.dispatch.actions import Action, Expire, Save
from multikueue.hub.leadership.runtime import Runtime, record_of
from multikueue.model.objects import Key, Object
from multikueue.model.resources import Resource
from multikueue.store.collection import Change, Entry
from multikueue.store.database import Database

_TOLD_BETWEEN_PAUSES = 500
_REST_SECONDS = 1.0


class Warmup:
    def __init__(
        self, database: Database, runtime: Runtime, tell: Callable[[Resource, Object, Entry], None]
    ) -> None:
        self._committed = database.committed
        self._database = database
        self._runtime = runtime
        self._tell = tell
        self._world = runtime.dispatcher.world
        self._kept_back: dict[Resource, set[Key]] = {each: set() for each in self._world.kinds}
        self._acted_on: list[tuple[Resource, Key]] = []
        self._emit, self._world.emit = self._world.emit, self._intercept

    async def begin(self) -> None:
        """While the follower stands still."""
        for resource, collection in self._committed.items():
            for count, entry in enumerate(collection.entries.values(), 1):
                self._database.on_stage(resource, Change(entry.version, entry.key, None, entry))
                self._offer(resource, entry)
                if count % _TOLD_BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)
        self._take_back()

    def committed(self, changes: list[tuple[Resource, Change]]) -> None:
        """A job's record is the leader's work, so the dispatcher forgets it and reads it anew."""
        jobs: dict[tuple[Resource, Key], Change] = {}
        for resource, change in changes:
            self._database.on_stage(resource, change)
            if resource in self._world.kinds:
                if (resource, change.key) not in jobs:
                    self._forget(resource, change.old)
                jobs[resource, change.key] = change
            else:
                self._reconfigure(resource, change)
        for (resource, _), change in jobs.items():
            if change.new:
                self._offer(resource, change.new)
        self._take_back()

    async def keep_up(self) -> None:
        """For as long as it stands by, or all that fell due meanwhile would wait for a takeover."""
        while True:
            is_behind = self._runtime.dispatcher.keep_up()
            self._take_back()
            await asyncio.sleep(0 if is_behind else _REST_SECONDS)

    async def finish(self) -> None:
        """Once this hub leads, and the follower has stopped."""
        self._world.emit = self._emit
        for resource, keys in self._kept_back.items():
            for count, key in enumerate(sorted(keys), 1):
                entry = self._committed[resource].entries[key]
                self._tell(resource, entry.object(), entry)
                if count % _TOLD_BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)  # the lease needs renewing meanwhile
        self._kept_back.clear()

    def _reconfigure(self, resource: Resource, change: Change) -> None:
        """The dispatcher takes a cluster's record only when it first hears of the cluster."""
        if change.old and (change.new is None or change.new.record != change.old.record):
            self._runtime.configure(resource, change.key, None)
        if change.new:
            self._offer(resource, change.new)

    def _offer(self, resource: Resource, entry: Entry) -> None:
        if resource in self._world.kinds and record_of(entry).open:
            self._kept_back[resource].add(entry.key)
        else:
            self._tell(resource, entry.object(), entry)

    def _forget(self, resource: Resource, job: Entry | None) -> None:
        if job and job.key in self._kept_back[resource]:
            self._kept_back[resource].remove(job.key)
        elif job and (uid := job.object()["metadata"]["uid"]) in self._world.jobs:
            self._runtime.dispatcher.job_deleted(uid)

    def _intercept(self, action: Action) -> None:
        assert isinstance(action, Save | Expire), "all else needs a worker"
        self._acted_on.append((action.kind.resource, action.key))

    def _take_back(self) -> None:
        """The dispatcher believes that these were written, so it must meet them again as leader."""
        while self._acted_on:
            resource, key = self._acted_on.pop()
            if job := self._committed[resource].entries.get(key):
                self._forget(resource, job)
                self._kept_back[resource].add(key)
