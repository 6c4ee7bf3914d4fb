"""The hub's own tokens. Only a token's digest is stored, in the record that is never served.

A token is 256 random bits, so there is nothing for a slow hash or a salt to protect.
"""

import hashlib
import secrets

import msgspec

from multikueue.hub.auth.users import User
from multikueue.model.access.roles import EVERY_NAMESPACE, Role
from multikueue.model.access.tokens import Grant, spell_token
from multikueue.model.objects import parse_time
from multikueue.store.collection import Entry

ADMIN_NAME = "admin"
USER_PREFIX = "token:"


class _Record(msgspec.Struct, frozen=True):
    sha256: bytes


def new_token(name: str) -> tuple[str, bytes]:
    """The token, and the record to store with its object."""
    token = spell_token(name, secrets.token_urlsafe(32))
    return token, msgspec.json.encode(_Record(digest_of(token)))


def digest_of(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def holder_of(entry: Entry) -> User:
    token = entry.object()
    grant = Grant(role=Role(token["spec"]["role"]), namespaces=token["spec"]["namespaces"])
    return User(
        USER_PREFIX + entry.key[1],
        roles=grant.roles,
        expires_at=parse_time(token["status"]["expiresAt"]),
        digest=msgspec.json.decode(entry.record, type=_Record).sha256,
    )


def first_admin(token: str) -> User:
    """Whoever holds the token in the hub's own `admin.kubeconfig`."""
    return User(ADMIN_NAME, roles={EVERY_NAMESPACE: Role.ADMIN}, digest=digest_of(token))
