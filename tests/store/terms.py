import asyncio
from contextlib import asynccontextmanager

from multikueue.model.resources import CONFIG_MAP, NAMESPACE
from multikueue.store.catalog import Catalog
from multikueue.store.follower import Follower
from multikueue.store.format import LEADER_KEY

KEPT = (NAMESPACE, CONFIG_MAP)


def config(name, text=""):
    metadata = {"namespace": "team", "name": name, "labels": {"is": name}}
    return {"metadata": metadata, "data": {"text": text}}


def contents(follower):
    return {resource: dict(c.entries) for resource, c in follower.collections.items()}


async def load(store):
    await Follower.prepare(store)
    return await Follower.load(store, KEPT)


@asynccontextmanager
async def running(coroutine):
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


@asynccontextmanager
async def term(store, follower):
    """Gives its catalog and its claim."""
    claim = await store.claim(LEADER_KEY, b"a test", await store.grant(300))
    catalog = Catalog(follower)
    async with running(catalog.commits.run(claim)):
        yield catalog, claim
    await catalog.commits.finish(claim)
    await store.revoke(claim.lease)


async def write(store, *objects):
    """Returns the follower that led."""
    follower = await load(store)
    async with term(store, follower) as (catalog, _):
        for obj in objects:
            catalog.put(CONFIG_MAP, obj)
        await catalog.commits.barrier()
    return follower
