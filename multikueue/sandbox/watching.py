"""Informers that last as long as a `with` block."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from multikueue.kube.client import KubeClient
from multikueue.kube.informer import Handler, Informer
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.errors import Problem
from multikueue.model.objects import Key, Object
from multikueue.model.resources import Resource

_PATIENCE_SECONDS = 120


@asynccontextmanager
async def watching(*watches: tuple[KubeClient, Resource, Handler]) -> AsyncIterator[None]:
    """Enters once every handler has seen what exists. A handler's error is raised on leaving."""
    informers = [Informer(*watch) for watch in watches]
    tasks = [asyncio.create_task(informer.run_forever()) for informer in informers]
    try:
        for informer, (client, resource, _) in zip(informers, watches, strict=True):
            try:
                await asyncio.wait_for(informer.synced.wait(), _PATIENCE_SECONDS)
            except TimeoutError:
                raise Problem(f"cannot list {resource.name} on {client.server}") from None
        yield
    finally:
        for task in tasks:
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome


async def until_all(
    client: KubeClient, resource: Resource, names: Iterable[str], condition: str
) -> None:
    """Wait until each of these cluster-scoped objects has had the condition."""
    lacking, done = dict.fromkeys(names, "no such object"), asyncio.Event()

    def changed(key: Key, obj: Object | None) -> None:
        if obj and key[1] in lacking:
            lacking[key[1]] = (find_condition(obj, condition) or {}).get("message", "no status")
            if is_true(obj, condition):
                del lacking[key[1]]
        if not lacking:
            done.set()

    if not lacking:
        return
    async with watching((client, resource, changed)):
        try:
            await asyncio.wait_for(done.wait(), _PATIENCE_SECONDS)
        except TimeoutError:
            name, why = lacking.popitem()
            raise Problem(
                f"{resource.kind} {name} on {client.server} is not {condition}: {why}"
            ) from None
