"""The whole store as one file, and back.

The file is gzip, whose checksum shows any cut or damage. It holds one line of JSON that describes
it, and then one for each key.
"""

import gzip
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Literal

import msgspec
from msgspec.structs import replace

from multikueue.model.errors import Problem
from multikueue.model.objects import Object, format_time, key_of
from multikueue.model.resources import Resource
from multikueue.store import format as stored
from multikueue.store.etcd import TRANSACTION_BYTES, TRANSACTION_KEYS, Etcd, end_of
from multikueue.store.follower import read_head

BACKUP_FORMAT = 1

_LONGEST_LINE = 4 * 2**20
_LEAST_VERSION_JUMP = 10**9


class _Label(msgspec.Struct, frozen=True):
    kind: Literal["multikueue backup"]
    format: int


class Header(_Label, frozen=True):
    taken: str
    head: stored.Head


class _Pair(msgspec.Struct, frozen=True):
    key: str
    value: msgspec.Raw


async def write_backup(etcd: Etcd, file: IO[bytes]) -> int:
    """As of one revision, while hubs go on. Returns the number of objects."""
    head, revision = await read_head(etcd)
    if head is None:
        raise Problem("this etcd holds no hub's data")
    header, objects = Header("multikueue backup", BACKUP_FORMAT, format_time(time.time()), head), 0
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as packed:
        packed.write(msgspec.json.encode(header) + b"\n")
        for prefix in (stored.CREDENTIALS_KEY, stored.OBJECTS):
            async for key, value in etcd.scan(prefix, revision):
                packed.write(msgspec.json.encode(_Pair(key.decode(), msgspec.Raw(value))) + b"\n")
                objects += prefix is stored.OBJECTS
    return objects


def check_backup(path: Path) -> tuple[Header, int]:
    """Reads it to its end. Returns its header and the number of objects."""
    header = _read_header(path)
    return header, sum(key.startswith(stored.OBJECTS) for key, _ in _read_pairs(path))


async def restore_backup(
    etcd: Etcd,
    path: Path,
    header: Header,
    resource: Resource,
    marker: Object,
    revise: Callable[[bytes, bytes], bytes | None] = lambda _, value: value,
) -> None:
    """For a file that `check_backup` has passed. `marker` is stored too, over any of its name.

    `revise` gives each key's value to store, if any. Until the last write the head says
    `restoring`, and no hub uses the store.
    """
    head, last = restart_versions(header.head, resource, marker)
    begun = msgspec.json.encode(replace(head, restoring=True))
    old, _ = await etcd.get(stored.HEAD_KEY)
    was_cut = old is not None and stored.decode_head(old).restoring
    if not was_cut and await etcd.has_keys(stored.ROOT, end_of(stored.ROOT)):
        raise Problem(
            "this etcd already holds a hub's data; restore into an empty one, before a hub starts"
        )
    _require(await etcd.swap(stored.HEAD_KEY, old, begun, {}, clearing=stored.OBJECTS))
    revised = ((key, new) for key, value in _read_pairs(path) if (new := revise(key, value)))
    for changes in _transactions(revised):
        _require(await etcd.swap(stored.HEAD_KEY, begun, begun, changes))
    _require(await etcd.swap(stored.HEAD_KEY, begun, msgspec.json.encode(head), last))


def restart_versions(
    head: stored.Head, resource: Resource, marker: Object
) -> tuple[stored.Head, dict[bytes, bytes]]:
    """A head to follow a restored one, and the change that stores `marker` at its version."""
    # The lost hub gave out versions after the backup, and so may one restored from it before.
    # The clock's microseconds are past both, so that every client is made to list again.
    sequence = max(head.sequence + _LEAST_VERSION_JUMP, time.time_ns() // 1000)
    marker["metadata"]["resourceVersion"] = str(sequence)
    value = stored.encode_value(msgspec.json.encode(marker), stored.NO_RECORD)
    return replace(head, sequence=sequence), {stored.etcd_key(resource, key_of(marker)): value}


def _require(revision: int | None) -> None:
    if revision is None:
        raise Problem("a hub or another restore began to use this etcd meanwhile")


def _transactions(pairs: Iterable[tuple[bytes, bytes]]) -> Iterator[dict[bytes, bytes]]:
    changes: dict[bytes, bytes] = {}
    size = 0
    for key, value in pairs:
        if len(changes) >= TRANSACTION_KEYS or size + len(key) + len(value) > TRANSACTION_BYTES:
            yield changes
            changes, size = {}, 0
        changes[key] = value
        size += len(key) + len(value)
    yield changes


def _read_header(path: Path) -> Header:
    line = next(_read_lines(path), b"")
    try:
        _require_known(path, "format", msgspec.json.decode(line, type=_Label).format, BACKUP_FORMAT)
        header = msgspec.json.decode(line, type=Header)
    except ValueError:
        raise _foreign(path) from None
    _require_known(path, "data format", header.head.format, stored.FORMAT_VERSION)
    return header


def _require_known(path: Path, what: str, found: int, known: int) -> None:
    if found != known:
        raise Problem(
            f"{path} has {what} {found}, and this release reads {what} {known};"
            " restore it with the release that wrote it, or a later one"
        )


def _read_pairs(path: Path) -> Iterator[tuple[bytes, bytes]]:
    lines = _read_lines(path)
    next(lines)
    for line in lines:
        try:
            pair = msgspec.json.decode(line, type=_Pair)
        except ValueError:
            raise _damaged(path) from None
        key = pair.key.encode()
        if key != stored.CREDENTIALS_KEY and not key.startswith(stored.OBJECTS):
            raise _damaged(path)
        yield key, bytes(pair.value)


def _read_lines(path: Path) -> Iterator[bytes]:
    has_begun = False
    try:
        with gzip.open(path) as file:
            while line := file.readline(_LONGEST_LINE):
                has_begun = True
                yield line
    except gzip.BadGzipFile:
        raise (_damaged(path) if has_begun else _foreign(path)) from None
    except (EOFError, zlib.error):
        raise _damaged(path) from None
    except OSError as error:
        raise Problem(f"cannot read {path}: {error.strerror}") from error


def _foreign(path: Path) -> Problem:
    return Problem(f"{path} is not a file that `multikueue backup` wrote")


def _damaged(path: Path) -> Problem:
    return Problem(f"{path} is cut short or damaged; use another copy")
