"""Watches a real hub and its workers, and puts what it sees before the judge."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import product

from multikueue.kube.client import KubeClient
from multikueue.kube.informer import Handler
from multikueue.model.errors import Problem
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import Key, Object, key_of
from multikueue.model.resources import JOB, POD, WORKLOAD, Resource
from multikueue.sandbox.guarantees import judge
from multikueue.sandbox.guarantees.evidence import History, Holdings, Scene, name_of
from multikueue.sandbox.guarantees.quotas import QUOTA_RESOURCES, Quotas
from multikueue.sandbox.guarantees.verdict import SECOND_RUN, Verdict, Violation
from multikueue.sandbox.watching import watching

_HUB = ""
_LOOK_SECONDS = 0.05  # the shortest time between looks, so that a burst costs few of them
_SETTLE_STEP_SECONDS = 0.5


@asynccontextmanager
async def checking(
    hub: KubeClient, workers: Mapping[str, KubeClient], kinds: Sequence[Resource] = (JOB,)
) -> AsyncIterator["Checker"]:
    """Enter before the first job is submitted. Every worker must serve the `kinds`."""
    checker = Checker(hub, workers, kinds)
    async with watching(*checker.watches()):
        looking = asyncio.create_task(checker.keep_looking())
        try:
            yield checker
        finally:
            looking.cancel()
            with suppress(asyncio.CancelledError):
                await looking


class Checker:
    def __init__(
        self, hub: KubeClient, workers: Mapping[str, KubeClient], kinds: Sequence[Resource] = (JOB,)
    ) -> None:
        self._kinds = kinds
        self._clients = {_HUB: hub, **workers}
        self._watched = {server: Holdings() for server in self._clients}
        self._history = History()
        self._caught: set[Violation] = set()
        self._at_least_once: set[str] = set()
        self._changed = asyncio.Event()

    def acknowledged(self, job: Object) -> None:
        """Give it the hub's answer to each create."""
        self._history.acknowledged[job["metadata"]["uid"]] = name_of(job)

    def deleted(self, job: Object) -> None:
        """Its owner deleted it, or gave it a TTL, so its absence is no loss."""
        self._history.deleted.add(job["metadata"]["uid"])

    def may_run_twice(self, job: Object) -> None:
        """It is marked `Move`, or its worker is declared dead. Its reruns are still counted."""
        self._at_least_once.add(name_of(job))

    @property
    def unfinished(self) -> int:
        """How many acknowledged jobs have no result on any worker."""
        finished = {copy.origin for copy in self._history.finished()}
        return len(self._history.acknowledged.keys() - finished)

    async def verdict(self, settle_seconds: float = 60) -> Verdict:
        """The hub gets up to `settle_seconds` to catch up and clean up. All servers must be up."""
        deadline, history = time.monotonic() + settle_seconds, self._history
        await self._look()
        while unsettled := set(judge.once_settled(_scene(await self._read()), history)):
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(_SETTLE_STEP_SECONDS)
        copies = history.copies_by_origin()
        runs = [sum(copy.runs for copy in copies[uid]) for uid in history.acknowledged]
        found = self._caught | set(judge.in_hindsight(history)) | unsettled
        chosen = {v for v in found if v.breach in SECOND_RUN and v.subject in self._at_least_once}
        return Verdict(
            violations=sorted(found - chosen),
            jobs=len(runs),
            runs=sum(runs),
            reruns=sum(count - 1 for count in runs if count),
        )

    async def leftovers(self, settle_seconds: float = 60) -> list[Violation]:
        """Once every job is deleted on the hub: their copies, tickets, Workloads and pods."""
        deadline = time.monotonic() + settle_seconds
        while True:
            found: list[Violation] = []
            for cluster, resource in product(
                self._clients.keys() - {_HUB}, (*self._kinds, WORKLOAD, POD)
            ):
                objects = await self._clients[cluster].items(resource.path())
                found += judge.once_deleted(cluster, resource.kind, objects, self._history)
            if not found or time.monotonic() >= deadline:
                return sorted(found)
            await asyncio.sleep(_SETTLE_STEP_SECONDS)

    def watches(self) -> list[tuple[KubeClient, Resource, Handler]]:
        return [
            (client, resource, partial(self._follow, server, resource))
            for server, client in self._clients.items()
            for resource in self._resources_on(server)
        ]

    async def keep_looking(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            await self._look()
            await asyncio.sleep(_LOOK_SECONDS)

    async def _look(self) -> None:
        """Watches lag by different amounts, so what they show together is only a suspicion.

        What was live in it, and is still live in a later read, was truly live at one instant.
        """
        history, finished = self._history, self._history.finished()
        if set(judge.at_any_moment(_scene(self._watched), history, finished)) <= self._caught:
            return
        before = {server: holdings.copy() for server, holdings in self._watched.items()}
        after = await self._read(skip_unreachable=True)
        throughout = {server: after[server].unchanged_since(before[server]) for server in after}
        # The hub's jobs only say which queue a copy is charged to, and the hub may be down.
        scene = _scene(throughout | {_HUB: before[_HUB]})
        self._caught.update(judge.at_any_moment(scene, history, finished))

    async def _read(self, *, skip_unreachable: bool = False) -> dict[str, Holdings]:
        read = {server: Holdings() for server in self._clients}

        async def read_list(server: str, resource: Resource) -> None:
            try:
                for obj in await self._clients[server].items(resource.path()):
                    self._record(read[server], server, resource, key_of(obj), obj)
            except Problem:
                if not skip_unreachable:
                    raise

        await asyncio.gather(
            *(read_list(s, r) for s in self._clients for r in self._resources_on(s))
        )
        return read

    def _follow(self, server: str, resource: Resource, key: Key, obj: Object | None) -> None:
        self._record(self._watched[server], server, resource, key, obj)
        self._changed.set()

    def _record(
        self, holdings: Holdings, server: str, resource: Resource, key: Key, obj: Object | None
    ) -> None:
        if resource in QUOTA_RESOURCES:
            if obj:
                self._quotas(server).see(resource.kind, obj)
            return
        held = holdings.pods if resource is POD else holdings.jobs
        key = key[0], f"{key[1]}.{resource.kind}"  # jobs of two kinds may share a name
        if obj is None or (resource is not POD and KINDS.is_part_of_job(obj)):
            held.pop(key, None)
            return
        held[key] = obj = obj | {"kind": resource.kind}
        if resource is POD:
            self._history.see_pod(obj)
        elif server != _HUB:
            self._history.see_job(server, obj)

    def _quotas(self, server: str) -> Quotas:
        return self._history.hub_quotas if server == _HUB else self._history.worker_quotas[server]

    def _resources_on(self, server: str) -> tuple[Resource, ...]:
        return (*QUOTA_RESOURCES, *self._kinds, *(() if server == _HUB else (POD,)))


def _scene(holdings: dict[str, Holdings]) -> Scene:
    return Scene(holdings[_HUB], {name: held for name, held in holdings.items() if name != _HUB})
