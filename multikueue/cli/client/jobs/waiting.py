"""`multikueue submit --wait`: follows jobs to their ends, and tells of those at the front."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from itertools import islice

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub, will_pass
from multikueue.cli.client.jobs.listing import detail_of
from multikueue.cli.client.jobs.lookup import find_row
from multikueue.cli.client.jobs.receipts import Receipt
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.jobs.watching import REFRESH_SECONDS, informers_for, pause_until, running
from multikueue.cli.client.progress import redrawn
from multikueue.cli.client.terminal import Line
from multikueue.cli.formats import Format
from multikueue.cli.text import counted
from multikueue.model.errors import Problem
from multikueue.model.objects import Key, Object

_JOBS_TOLD_OF = 12
_LOOK_EVERY_SECONDS = 0.25
_DELETED = "Deleted", "it was deleted before it finished"


@asynccontextmanager
async def watching(hub: Hub, keys: list[Key], output: Format) -> AsyncIterator["Waiter"]:
    """Send the jobs within it, or one could end and be removed by its TTL unseen."""
    waiter = Waiter(hub, output)
    async with running(informers_for(hub.client, keys, waiter.hear)):
        yield waiter


class Waiter:
    def __init__(self, hub: Hub, output: Format) -> None:
        self._hub, self._output = hub, output
        self._uids: dict[Key, str] = {}
        self._endings: dict[str, tuple[str, str]] = {}  # state and reason, by UID
        self._unfinished: dict[str, Receipt] = {}
        self._ended: list[Receipt] = []  # and not yet told
        self._rows: dict[str, JobRow] = {}
        self._missing_since: dict[str, float] = {}
        self._changed = asyncio.Event()
        self._is_live = output is Format.TEXT and terminal.is_terminal()

    def hear(self, key: Key, job: Object | None) -> None:
        """The watch's handler. A job can end before the answer to its create has come."""
        if job is None:
            if uid := self._uids.pop(key, None):
                self._end(uid, *_DELETED)
            return
        uid = self._uids[key] = job["metadata"]["uid"]
        if result := job.get("result"):
            ending = ("Complete", "") if result["succeeded"] else ("Failed", result["message"])
            self._end(uid, *ending)
        elif uid in self._rows:
            self._changed.set()

    async def wait_for(self, jobs: list[Receipt]) -> bool:
        """Whether all completed. Each receipt is left with its job's last state."""
        self._unfinished = {job.uid: job for job in jobs}
        for uid in [uid for uid in self._unfinished if uid in self._endings]:
            self._end(uid, *self._endings[uid])
        try:
            with redrawn() if self._is_live else nullcontext() as draw:
                await self._follow(draw, len(jobs))
        except asyncio.CancelledError:
            left = counted(len(self._unfinished), "job")
            terminal.note(f"Stopped waiting. The hub keeps {left}; `multikueue cancel` stops them.")
            raise
        states = Counter(job.state for job in jobs)
        if len(jobs) > 1:
            self._tell(", ".join(f"{count} {state.lower()}" for state, count in states.items()))
        return states["Complete"] == len(jobs)

    async def _follow(self, draw: Callable[[list[Line]], None] | None, total: int) -> None:
        while True:
            await self._look_at_front()
            ended, self._ended = self._ended, []
            for job in ended:
                reason = f": {job.reason}" if job.reason else ""
                self._tell(f"{job.title(self._hub)} ", terminal.state(job.state), reason)
            if not self._unfinished and not self._ended:
                return
            if draw:
                draw(self._board(total))
            await asyncio.gather(pause_until(self._changed), asyncio.sleep(_LOOK_EVERY_SECONDS))

    def _end(self, uid: str, state: str, reason: str) -> None:
        ending = self._endings.setdefault(uid, (state, reason))
        if job := self._unfinished.pop(uid, None):
            job.state, job.reason = ending
            self._rows.pop(uid, None)
            self._ended.append(job)
            self._changed.set()

    async def _look_at_front(self) -> None:
        front = list(islice(self._unfinished.values(), _JOBS_TOLD_OF))
        reads = (find_row(self._hub.client, job.key) for job in front)
        try:
            rows = await asyncio.gather(*reads)
        except Problem as problem:
            if will_pass(problem):  # the watch says so
                return
            raise
        for job, row in zip(front, rows, strict=True):
            if row is None or row.uid != job.uid:
                self._note_missing(job.uid)
            elif job.uid in self._unfinished and not row.is_finished:
                old, self._rows[job.uid] = self._rows.get(job.uid), row
                if not self._is_live and (old is None or old.news != row.news):
                    self._tell(f"{job.title(self._hub)} {row.news}")

    def _note_missing(self, uid: str) -> None:
        """The watch misses a job that comes and goes while it is down, but give it time."""
        now = time.monotonic()
        since = self._missing_since.setdefault(uid, now)
        if now - since > 5 * REFRESH_SECONDS:
            self._end(uid, *_DELETED)

    def _board(self, total: int) -> list[Line]:
        cells = [
            (row.short_title, terminal.state(row.state), row.cluster or "-", detail_of(row))
            for row in self._rows.values()
        ]
        progress = f"{total - len(self._unfinished)} of {counted(total, 'job')} finished"
        return [*terminal.Columns(wrap=total == 1).lines(cells), terminal.line((progress, "dim"))]

    def _tell(self, *cells: terminal.Cell) -> None:
        if self._output is Format.TEXT:
            terminal.show([terminal.line(*cells)])
        else:
            terminal.note(terminal.line(*cells).plain)
