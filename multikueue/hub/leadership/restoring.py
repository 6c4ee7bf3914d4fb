"""A store that has gone back in time, by a backup, or by a snapshot of etcd or its disk.

It cannot know which jobs ran since, nor which tokens were revoked. So the hub is paused, and
every token ends.
"""

import asyncio
import logging
from pathlib import Path

import msgspec

from multikueue.dispatch.reports.fleet_reports import FLEET
from multikueue.hub.auth.credentials import with_new_token
from multikueue.hub.objects.creation import as_created
from multikueue.hub.objects.fleet import fleet_object
from multikueue.model.access.tokens import TOKEN
from multikueue.model.objects import Object
from multikueue.store import format as stored
from multikueue.store.backup import Header, restart_versions, restore_backup
from multikueue.store.election import Deposed
from multikueue.store.etcd import Claim, Etcd
from multikueue.store.follower import Follower, Outdated, read_head
from multikueue.store.lineage import fresh_mark, is_from_snapshot
from multikueue.store.members import EtcdError

log = logging.getLogger(__name__)

_TOKENS = stored.prefix_of(TOKEN)
_LOOK_SECONDS = 2.0


async def restore_file(
    etcd: Etcd, path: Path, header: Header, *, keep_tokens: bool
) -> list[Object]:
    """Returns the Tokens that it left out."""
    ended: list[Object] = []

    def revise(key: bytes, value: bytes) -> bytes | None:
        if keep_tokens:
            return value
        if key.startswith(_TOKENS):
            ended.append(msgspec.json.decode(msgspec.json.decode(value, type=stored.Stored).object))
            return None
        return with_new_token(value) if key == stored.CREDENTIALS_KEY else value

    await restore_backup(etcd, path, header, FLEET, _paused_fleet(), revise)
    return ended


async def pause_if_gone_back(etcd: Etcd, claim: Claim, known: stored.Head) -> None:
    """Before a term's first action. Raises `Outdated` once it has changed the store.

    A disk that was rolled back shows only to a replica that has `known` a later head.
    """
    (head, _), is_snapshot = await read_head(etcd), await is_from_snapshot(etcd)
    if head is None:
        raise Outdated
    if not (is_snapshot or (head.hub_id == known.hub_id and head.sequence < known.sequence)):
        return
    log.warning(
        "etcd is back at an earlier state, so the hub pauses and every token ends;"
        " with the new admin.kubeconfig, read `multikueue cluster differences`"
    )
    later, changes = restart_versions(head, FLEET, _paused_fleet())
    if is_snapshot:
        changes[stored.LINEAGE_KEY] = await fresh_mark(etcd)
    if credentials := (await etcd.get(stored.CREDENTIALS_KEY))[0]:
        changes[stored.CREDENTIALS_KEY] = with_new_token(credentials)
    old, new = map(msgspec.json.encode, (head, later))
    if await etcd.swap(stored.HEAD_KEY, old, new, changes, holding=claim, clearing=_TOKENS) is None:
        raise Deposed
    raise Outdated


async def notice_being_left_behind(follower: Follower) -> None:
    """Raises `Outdated` once another replica has gone on from an etcd that went back.

    No watch would tell, since each waits for a revision that etcd has yet to reach again.
    """
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        known, reached = follower.head, follower.revision
        try:
            head, revision = await read_head(follower.etcd)
        except EtcdError:  # the election reports that
            continue
        if revision < reached and head and head.sequence > known.sequence:
            raise Outdated


def _paused_fleet() -> Object:
    return as_created(fleet_object(restored=True))
