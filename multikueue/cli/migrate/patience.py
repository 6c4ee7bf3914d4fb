"""Waits for a manager's Kueue for as long as that is seen to work, so a busy one is only slow."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from multikueue.cli.client import terminal
from multikueue.kube.client import KubeClient
from multikueue.kube.metadata_informers import MetadataInformer
from multikueue.model.objects import controller_of, dig, version_of
from multikueue.model.resources import WORKLOAD

_LOOK_SECONDS = 0.1
_SAMPLE_SECONDS = 10.0
_IDLE_SECONDS = 30.0
_LONGEST_SECONDS = 1800.0  # since a Kueue that is never idle may yet pass one job over

T = TypeVar("T")


@dataclass
class _Sample:
    versions: set[str]
    at: float
    changed_at: float


class Patience:
    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._looking = asyncio.Lock()  # Kueue works in order, and looks slow one that lags
        self._samples: dict[str | None, _Sample] = {}
        self._has_told = False

    async def until(self, look: Callable[[], Awaitable[T | None]], kind: str | None) -> T | None:
        """What it finds, or None once the Workloads of that kind of job have stopped changing."""
        if found := await look():
            return found
        began = time.monotonic()
        async with self._looking:
            while not (found := await look()) and await self._may_yet_come(kind, began):
                await asyncio.sleep(_LOOK_SECONDS)
        return found

    async def _may_yet_come(self, kind: str | None, began: float) -> bool:
        now, last = time.monotonic(), self._samples.get(kind)
        if now - began < _SAMPLE_SECONDS:
            return True
        if last is None:
            last = self._samples[kind] = _Sample(await self._versions(kind), now, now)
        elif now - last.at >= _SAMPLE_SECONDS:
            if (versions := await self._versions(kind)) != last.versions:
                last.versions, last.changed_at = versions, time.monotonic()
                self._tell()
            last.at = time.monotonic()
        is_at_work = last.at - max(began, last.changed_at) < _IDLE_SECONDS
        return is_at_work and now - began < _LONGEST_SECONDS

    async def _versions(self, kind: str | None) -> set[str]:
        pages = self._client.pages(WORKLOAD.path(), headers=MetadataInformer.list_headers)
        return {
            version_of(each)
            async for page in pages
            for each in page["items"] or ()
            if kind in (None, dig(controller_of(each), "kind"))
        }

    def _tell(self) -> None:
        if not self._has_told:
            self._has_told = True
            terminal.note("Kueue on the manager is busy, so this waits for it.")
