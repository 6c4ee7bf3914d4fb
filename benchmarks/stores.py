"""Fills a hub's etcd before the hub starts, through the store's own code."""

import asyncio
import time

import msgspec

from multikueue.dispatch.jobs.records import JobRecord
from multikueue.host.etcd import embedded_etcd
from multikueue.hub.leadership.leader import KEPT
from multikueue.hub.objects.creation import as_created
from multikueue.model.conditions import is_true
from multikueue.model.resources import BY_KIND, JOB
from multikueue.store.database import Database
from multikueue.store.etcd import connect
from multikueue.store.follower import Follower
from multikueue.store.format import LEADER_KEY

_STAGED_AT_ONCE = 2000


async def fill(data_dir, objects):
    async with (
        embedded_etcd(data_dir) as at,
        connect(at.urls, ca=at.ca, cert=at.cert, key=at.key) as etcd,
    ):
        await Follower.prepare(etcd)
        database = Database(await Follower.load(etcd, KEPT))
        claim = await etcd.claim(LEADER_KEY, b"benchmark", await etcd.grant(3600))
        async with asyncio.TaskGroup() as tasks:
            committing = tasks.create_task(database.commits.run(claim))
            for count, obj in enumerate(objects, 1):
                resource = BY_KIND[obj["kind"]]
                record = _record_of(obj) if resource is JOB else None
                stored = obj if "uid" in obj["metadata"] else as_created(obj)
                database.put(resource, stored, record and msgspec.json.encode(record))
                if count % _STAGED_AT_ONCE == 0:
                    await database.commits.barrier()
            await database.commits.barrier()
            committing.cancel()
        await etcd.revoke(claim.lease)


def _record_of(job):
    now = time.time()
    return JobRecord(received_at=now, finished_at=now if is_true(job, "Failed") else None)
