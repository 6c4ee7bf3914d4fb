"""`multikueue get --watch`"""

import asyncio
from itertools import islice

from msgspec.structs import replace

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub, will_pass
from multikueue.cli.client.jobs.choices import Choice
from multikueue.cli.client.jobs.listing import Printer
from multikueue.cli.client.jobs.lookup import chosen_rows, find_row
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.jobs.watching import (
    informers_for,
    pause_until,
    running,
    while_output_is_read,
)
from multikueue.cli.formats import Format
from multikueue.dispatch.reports.job_reports import JOB_SUMMARY
from multikueue.kube.informer import Informer
from multikueue.model.errors import Problem
from multikueue.model.objects import Key, Object

_READS_AT_ONCE = 16


async def watch(hub: Hub, choice: Choice, output: Format) -> bool:
    await hub.expect_many_requests()
    rows, found = await chosen_rows(hub, choice)
    if not found:
        return False
    if not rows:
        terminal.note(f"No {choice.describe(hub)} yet.")
    async with while_output_is_read():
        await _Watcher(hub, choice, Printer(choice, output)).run(rows)
    return True


class _Watcher:
    """The watch says which jobs changed, and the hub's summary says how they now stand."""

    def __init__(self, hub: Hub, choice: Choice, printer: Printer) -> None:
        self._hub, self._choice, self._printer = hub, choice, printer
        self._shown: dict[Key, JobRow] = {}
        self._stale: dict[Key, bool] = {}  # each with whether it is still among the chosen
        self._changed = asyncio.Event()

    async def run(self, rows: list[JobRow]) -> None:
        self._show({row.key: row for row in rows})
        async with running(self._informers()):
            # One list covers all that the watch's own list has marked, and what came between.
            self._stale.clear()
            rows, _ = await chosen_rows(self._hub, self._choice)
            self._show(dict.fromkeys(self._shown) | {row.key: row for row in rows})
            while True:
                await pause_until(self._changed)
                while self._stale and await self._refresh_some():
                    pass

    def _informers(self) -> list[Informer]:
        hub, choice = self._hub, self._choice
        if choice.names:
            keys = [(hub.namespace, each.name) for each in choice.names]
            return informers_for(hub.client, keys, self._hear)
        namespace, query = choice.namespace(hub), choice.query()
        return [Informer(hub.client, JOB_SUMMARY, self._hear, namespace=namespace, query=query)]

    def _hear(self, key: Key, job: Object | None) -> None:
        self._stale[key] = job is not None
        self._changed.set()

    async def _refresh_some(self) -> bool:
        """False while the hub is away."""
        batch = {key: self._stale.pop(key) for key in list(islice(self._stale, _READS_AT_ONCE))}
        present = [key for key, is_there in batch.items() if is_there]
        try:
            rows = await asyncio.gather(*(find_row(self._hub.client, key) for key in present))
        except Problem as problem:
            if not will_pass(problem):
                raise
            self._stale = batch | self._stale
            return False
        self._show(dict.fromkeys(batch) | dict(zip(present, rows, strict=True)))
        return True

    def _show(self, latest: dict[Key, JobRow | None]) -> None:
        changes = []
        for key, row in latest.items():
            old = self._shown.pop(key, None)
            if old and (row is None or row.uid != old.uid):
                changes.append(replace(old, state="Deleted", reason="", flavors=[]))
            if row and self._choice.covers(row):
                self._shown[key] = row
                if old is None or _gist(row) != _gist(old):
                    changes.append(row)
        self._printer.add(changes)


def _gist(row: JobRow) -> JobRow:
    """Without what may change and yet be no news."""
    return replace(row, age="", duration="", resource_version="", priority_class="")
