"""What the hub keeps in etcd."""

import msgspec

from multikueue.model.errors import Problem
from multikueue.model.objects import Key
from multikueue.model.resources import Resource

FORMAT_VERSION = 1

ROOT = b"/multikueue/"
LEADER_KEY = ROOT + b"leader"
HEAD_KEY = ROOT + b"head"
JOURNAL_KEY = ROOT + b"journal"
CREDENTIALS_KEY = ROOT + b"credentials"
LINEAGE_KEY = ROOT + b"lineage"
NUDGE_KEY = ROOT + b"nudge"
OBJECTS = ROOT + b"objects/"

NO_RECORD = b"null"

Journal = list[tuple[bytes, bytes | None]]
"""One commit's changes in order, so that a follower's history is the same as the leader's.

A transaction holds only each key's last value, and in no order. None is a delete.
"""
AS_PUT = b""
"""In a journal, stands for the value that the same transaction puts."""


class Head(msgspec.Struct, frozen=True, omit_defaults=True):
    """Rewritten by every commit."""

    format: int
    hub_id: str
    sequence: int
    """The last `resourceVersion` given out. Objects of one commit share an etcd revision."""
    restoring: bool = False


class Stored(msgspec.Struct, frozen=True):
    object: msgspec.Raw
    record: msgspec.Raw
    """What the hub knows of the object and does not serve as part of it."""


class _Versioned(msgspec.Struct):
    format: int


def decode_head(data: bytes) -> Head:
    found = msgspec.json.decode(data, type=_Versioned).format
    if found != FORMAT_VERSION:
        raise Problem(
            f"etcd holds data in format {found}, and this release reads format {FORMAT_VERSION};"
            " run the release that wrote it, or a later one"
        )
    return msgspec.json.decode(data, type=Head)


def encode_value(body: bytes, record: bytes) -> bytes:
    return msgspec.json.encode(Stored(msgspec.Raw(body), msgspec.Raw(record)))


def prefix_of(resource: Resource) -> bytes:
    return OBJECTS + f"{resource.name}/".encode()


def etcd_key(resource: Resource, key: Key) -> bytes:
    return prefix_of(resource) + "/".join(filter(None, key)).encode()


def split_key(etcd_key: bytes) -> tuple[str, Key]:
    """The resource's name, and the object's key."""
    resource, _, path = etcd_key.removeprefix(OBJECTS).decode().partition("/")
    namespace, _, name = path.rpartition("/")
    return resource, (namespace, name)
