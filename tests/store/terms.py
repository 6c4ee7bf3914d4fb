import asyncio
from contextlib import asynccontextmanager

from multikueue.model.resources import CONFIG_MAP, NAMESPACE
from multikueue.store.database import Database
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
    """Gives its database and its claim."""
    claim = await store.claim(LEADER_KEY, b"a test", await store.grant(300))
    database = Database(follower)
    async with running(database.commits.run(claim)):
        yield database, claim
    await database.commits.finish(claim)
    await store.revoke(claim.lease)


async def write(store, *objects):
    """Returns the follower that led."""
    follower = await load(store)
    async with term(store, follower) as (database, _):
        for obj in objects:
            database.put(CONFIG_MAP, obj)
        await database.commits.barrier()
    return follower
