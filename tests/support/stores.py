"""Straight to etcd, as another of its users would go."""

from aetcd import rpc

from multikueue.store.etcd import connect
from multikueue.store.members import EtcdError

FOREIGN = b"/someone-else/"


def connected(endpoint):
    return connect(endpoint.urls, ca=endpoint.ca, cert=endpoint.cert, key=endpoint.key)


async def put(etcd, key, value=b"", **pace):
    """Returns the revision."""
    request = rpc.PutRequest(key=key, value=value)
    return (await etcd.members.call(lambda m: m.kv.Put(request), **pace)).header.revision


async def delete_from(etcd, start, end=b"\0"):
    request = rpc.DeleteRangeRequest(key=start, range_end=end)
    await etcd.members.call(lambda m: m.kv.DeleteRange(request), patience=60)


async def compact(etcd):
    """All of its history."""
    await put(etcd, FOREIGN)
    request = rpc.CompactionRequest(revision=await put(etcd, FOREIGN), physical=True)
    await etcd.members.call(lambda m: m.kv.Compact(request), patience=60)


async def has_alarm(etcd):
    request = rpc.AlarmRequest(action=rpc.AlarmRequest.GET)
    return bool((await etcd.members.call(lambda m: m.maintenance.Alarm(request))).alarms)


async def fill_until_alarm(etcd):
    for number in range(1000):
        try:
            await put(etcd, FOREIGN + b"%d" % number, bytes(2**19), seconds=1)
        except EtcdError:
            if await has_alarm(etcd):
                return
    raise AssertionError("etcd never filled up")
