"""What the hub keeps in etcd. `docs/architecture.md` describes it for operators."""

import msgspec

from multikueue.model.errors import Problem
from multikueue.model.objects import Key
from multikueue.model.resources import Resource

FORMAT_VERSION = 1

LEADER_KEY = b"/multikueue/leader"
HEAD_KEY = b"/multikueue/head"
_OBJECTS = "/multikueue/objects"


class Head(msgspec.Struct, frozen=True):
    """Rewritten by every commit."""

    format: int
    hub_id: str
    sequence: int
    """The last `resourceVersion` given out. Objects of one commit share an etcd revision."""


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


def prefix_of(resource: Resource) -> bytes:
    return f"{_OBJECTS}/{resource.name}/".encode()


def etcd_key(resource: Resource, key: Key) -> bytes:
    return prefix_of(resource) + "/".join(filter(None, key)).encode()
