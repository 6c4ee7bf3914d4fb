"""Listings of the committed jobs. They catch up when asked, so a job's path pays nothing."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import chain

from multikueue.dispatch.reports.listings import Filter, Listed, Listing, listed
from multikueue.hub.api.serving import fair_time
from multikueue.hub.api.serving.streams import Pacer
from multikueue.hub.leadership.runtime import record_of
from multikueue.model.errors import ApiError
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.table import Kinds
from multikueue.model.objects import Key
from multikueue.store.collection import Entry
from multikueue.store.database import Database

SHORT_TURN_SECONDS = 0.0005
"""A dispatch takes many turns of the event loop, and each of those waits for one of ours."""

_SEARCHES_KEPT = 16


class JobIndex:
    """A request may be cancelled at any pause. The next one goes on from there."""

    def __init__(self, kinds: Kinds) -> None:
        self.everything = Listing(Filter())
        self._searches: OrderedDict[Filter, Listing] = OrderedDict()
        self._jobs: dict[JobKind, dict[Key, Listed]] = {kind: {} for kind in kinds.values()}
        self._version = -1
        self._stale: dict[JobKind, list[Key]] = {kind: [] for kind in kinds.values()}
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def listing(self, database: Database, wanted: Filter) -> AsyncIterator[Listing]:
        """It has all that was committed before the call, and stands still until the exit."""
        fair_time.SHARE.set(None)  # others wait for the lock, so no turn may be waited for in it
        async with self._lock:
            await self._catch_up(database)
            yield self.everything if wanted == Filter() else await self._search(wanted)

    async def _catch_up(self, database: Database) -> None:
        for kind, stale in self._stale.items():
            committed = database.committed[kind.resource]
            try:
                stale += (change.key for change in committed.changes(self._version))
            except ApiError:  # the history does not reach back that far
                stale += chain(self._jobs[kind], committed.entries)
        self._version, pacer = database.version, Pacer(SHORT_TURN_SECONDS)
        for kind, stale in self._stale.items():
            while stale:
                key = stale.pop()
                self._update(kind, key, database.committed[kind.resource].entries.get(key))
                if pacer.is_due():
                    await pacer.pause()

    def _update(self, kind: JobKind, key: Key, entry: Entry | None) -> None:
        old = self._jobs[kind].get(key)
        if old and entry and old.version == entry.version:
            return
        listings = self.everything, *self._searches.values()
        if old:
            del self._jobs[kind][key]
            for listing in listings:
                listing.remove(old)
        if entry:
            new = self._jobs[kind][entry.key] = listed(
                kind, entry.key, entry.object(), record_of(entry), entry.version
            )
            for listing in listings:
                listing.add(new)

    async def _search(self, wanted: Filter) -> Listing:
        if wanted not in self._searches:
            found, pacer = Listing(wanted), Pacer(SHORT_TURN_SECONDS)
            for job in chain.from_iterable(jobs.values() for jobs in self._jobs.values()):
                found.add(job)
                if pacer.is_due():
                    await pacer.pause()
            self._searches[wanted] = found
        self._searches.move_to_end(wanted)
        if len(self._searches) > _SEARCHES_KEPT:
            self._searches.popitem(last=False)
        return self._searches[wanted]
