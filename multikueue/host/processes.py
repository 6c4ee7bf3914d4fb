"""Child processes that log to a file and never outlive their owner."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from multikueue.model.errors import Problem

# The shell leaves a watcher in the child's process group, then becomes the child. The watcher
# reads a pipe that only the owner can write to. That pipe closes however the owner ends, SIGKILL
# included, and the watcher then kills the whole group.
_WITH_WATCHER = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) & exec "$@" 3<&-'

START_SECONDS = 180.0
_STOP_SECONDS = 10.0
_PROBE_SECONDS = 0.05
_TAIL_BYTES = 600
_TAIL_LINES = 3


class Child:
    """One command, which can be started again after it has ended.

    `async with Child(...)` starts and stops it. `ready` is asked until it says yes; a `Problem`
    from it means not yet.
    """

    def __init__(
        self,
        name: str,
        argv: Sequence[str | Path],
        *,
        log: Path,
        ready: Callable[[], Awaitable[object]] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        start_seconds: float = START_SECONDS,
    ) -> None:
        self.name = name
        self.argv = list(argv)
        self.log = log
        self._ready = ready
        self._env = env
        self._cwd = cwd
        self._start_seconds = start_seconds
        self._process: asyncio.subprocess.Process | None = None
        self._lifeline = contextlib.ExitStack()
        self._log_start = 0

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    @property
    def pid(self) -> int:
        assert self._process, f"{self.name} was never started"
        return self._process.pid

    async def start(self) -> None:
        """Returns once it is ready. If it fails to get there, nothing is left running."""
        try:
            await self.spawn()
            await self.until_ready()
        except BaseException:
            await self.kill()
            raise

    async def spawn(self) -> None:
        """Start it, without waiting until it is ready."""
        assert not self.running, f"{self.name} is already running"
        self._lifeline.close()
        reading, writing = os.pipe()
        self._lifeline.callback(os.close, writing)
        with os.fdopen(reading, "rb") as stdin, self.log.open("ab") as log:
            self._log_start = log.tell()
            self._process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _WITH_WATCHER, self.name, *self.argv),
                stdin=stdin,
                stdout=log,
                stderr=log,
                env=self._env,
                cwd=self._cwd,
                start_new_session=True,  # a terminal's Ctrl-C is for the owner to act on
            )

    async def until_ready(self) -> None:
        try:
            async with asyncio.timeout(self._start_seconds):
                while self.running and not await self._is_ready():
                    await asyncio.sleep(_PROBE_SECONDS)
        except TimeoutError:
            raise self._problem(f"was not ready after {self._start_seconds:.0f} s") from None
        if not self.running:
            raise await self.ended()

    async def ended(self) -> Problem:
        """Wait for it to end, and describe that as a failure."""
        assert self._process, f"{self.name} was never started"
        code = await self._process.wait()
        return self._problem(f"exited with {code}" if code >= 0 else f"ended on signal {-code}")

    def send_signal(self, number: int) -> None:
        if self._process and self.running:
            with contextlib.suppress(ProcessLookupError):
                self._process.send_signal(number)

    def freeze(self) -> None:
        """It keeps its connections and answers nothing, as a hung machine would."""
        self.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.send_signal(signal.SIGCONT)

    async def stop(self) -> None:
        """SIGTERM, then SIGKILL if it lingers."""
        try:
            if self._process:
                self.send_signal(signal.SIGTERM)
                self.thaw()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._process.wait(), _STOP_SECONDS)
        finally:
            await self.kill()

    async def kill(self) -> None:
        """SIGKILL, for it and for what it started."""
        self.send_signal(signal.SIGKILL)
        self._lifeline.close()
        if self._process:
            await self._process.wait()

    async def _is_ready(self) -> bool:
        try:
            return self._ready is None or bool(await self._ready())
        except Problem:
            return False

    def _problem(self, what: str) -> Problem:
        with self.log.open("rb") as log:
            log.seek(max(self._log_start, self.log.stat().st_size - _TAIL_BYTES))
            lines = log.read().decode(errors="replace").splitlines()
        tail = " | ".join([line.strip() for line in lines if line.strip()][-_TAIL_LINES:])
        return Problem(f"{self.name} {what}: {tail or 'no output'} (see {self.log})")
