"""Tells when etcd was restored from one of its own snapshots, and so has lost what came after.

A write takes an entry in etcd's raft log, and gives at most one revision. So the log's lead over
the revision never shrinks, except that a restore keeps the revision and begins a new log.
"""

import asyncio
from typing import Any

from aetcd import rpc

from multikueue.store.etcd import Etcd
from multikueue.store.format import LINEAGE_KEY
from multikueue.store.members import Refused

_LAG_SECONDS = 0.05


async def is_from_snapshot(etcd: Etcd) -> bool:
    """True until `fresh_mark` is stored. The first call on a store leaves its own."""
    try:
        mark, revision = await etcd.get(LINEAGE_KEY)
        if mark is None:
            await etcd.claim(LINEAGE_KEY, await fresh_mark(etcd))
            return False
        while (status := await _status(etcd)).header.revision < revision:  # that member lags
            await asyncio.sleep(_LAG_SECONDS)
    except Refused:  # early 3.6 tells its status only to the role root
        return False
    # A member reads its index after its revision, so this errs high.
    return bool(status.raftIndex - status.header.revision < int(mark))


async def fresh_mark(etcd: Etcd) -> bytes:
    """The log's lead, for `LINEAGE_KEY`. The index is read first, so that it errs low."""
    index = (await _status(etcd)).raftAppliedIndex
    _, revision = await etcd.get(LINEAGE_KEY)
    return b"%d" % (index - revision)


async def _status(etcd: Etcd) -> Any:
    return await etcd.members.call(lambda m: m.maintenance.Status(rpc.StatusRequest()))
