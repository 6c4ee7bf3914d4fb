"""Watches. A watcher is only a position in its collection's history."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from aiohttp import web

from multikueue.hub.api.serving import fair_time
from multikueue.hub.api.serving.calls import Call, is_set
from multikueue.hub.api.serving.formats import format_for
from multikueue.hub.api.serving.streams import Stream
from multikueue.hub.api.verbs.reads import asked_version
from multikueue.hub.api.verbs.selection import Selection
from multikueue.hub.api.verbs.sources import Sources
from multikueue.hub.api.views.objects import Row, at_version
from multikueue.model.errors import ApiError
from multikueue.store.collection import Change

_BOOKMARK_SECONDS = 30
_CHANGES_AT_ONCE = 512
_INITIAL_EVENTS_END = {"k8s.io/initial-events-end": "true"}


async def watch(call: Call) -> web.StreamResponse:
    watcher, seconds = _Watcher(call), call.number("timeoutSeconds")
    await watcher.stream.flush()
    if not await watcher.stream.follow(watcher.run(), seconds):
        with suppress(ApiError):  # it has fallen too far behind, and will hear so when it returns
            await watcher.bookmark()
        await watcher.stream.flush()
    return watcher.stream.response


def event_line(kind: str, body: bytes) -> bytes:
    return b'{"type":"%s","object":%s}\n' % (kind.encode(), body)


class _Watcher:
    def __init__(self, call: Call) -> None:
        request, asked = call.request, asked_version(call)
        self.stream = Stream(call)
        self._call = call
        self._database = call.leader.database
        self._sources = Sources(self._database, call.view.sources(call.leader))
        self._selection = Selection(call)
        self._format = format_for(call)
        self._wants_bookmarks = is_set(request, "allowWatchBookmarks")
        self._marks_initial_end = is_set(request, "sendInitialEvents")
        chosen = "sendInitialEvents" in request.query
        self._owes_initial = self._marks_initial_end if chosen else not asked
        self._position = asked if asked and not self._owes_initial else self._database.version
        """Every change up to this version has been sent."""

    async def run(self) -> None:
        try:
            if self._owes_initial:
                await self._send_initial()
            await self._send_changes()
        except ApiError as error:
            await self.stream.add(event_line("ERROR", msgspec.json.encode(error.status())))
            await self.stream.flush()

    async def bookmark(self, **extra: object) -> None:
        if self._wants_bookmarks and not self._owes_initial:
            if not self._sources.changes(self._position, 1):
                self._position = self._database.version
            metadata = {"resourceVersion": str(self._position), **extra}
            await self.stream.add(event_line("BOOKMARK", self._format.bookmark(metadata)))

    async def _send_initial(self) -> None:
        for source in [each async for each in self._selection.sources(self._position)]:
            await self.stream.add(*(self._line("ADDED", r) for r in self._selection.rows(source)))
        self._owes_initial = False
        if self._marks_initial_end:
            await self.bookmark(annotations=_INITIAL_EVENTS_END)

    async def _send_changes(self) -> None:
        due = time.monotonic() + _BOOKMARK_SECONDS
        while True:
            if time.monotonic() >= due:
                await self.bookmark()
                due = time.monotonic() + _BOOKMARK_SECONDS
            await self.stream.flush()
            changes = self._sources.changes(self._position, _CHANGES_AT_ONCE)
            for change in changes:
                self._position = change.version
                await self.stream.add(*self._lines(change))
            if not changes:  # no await since they were read, so no change slips past
                with suppress(TimeoutError):
                    async with asyncio.timeout(due - time.monotonic()):
                        await self._sources.next_change()
                await fair_time.take_turn()  # one change wakes all of a user's watches

    def _lines(self, change: Change) -> Iterator[bytes]:
        """An object that enters the selection is added, and one that leaves it is deleted."""
        before = {row.shown.key: row for row in self._selection.rows(change.old)}
        for row in self._selection.rows(change.new):
            if (old := before.pop(row.shown.key, None)) is None:
                yield self._line("ADDED", row)
            elif self._call.view.differs(old.shown, row.shown):
                yield self._line("MODIFIED", row)
        for source, shown in before.values():
            yield self._line("DELETED", Row(source, at_version(shown, change.version)))

    def _line(self, kind: str, row: Row) -> bytes:
        return event_line(kind, self._format.single(row))
