"""Grants of roles, and the hub's own tokens, as its API, its settings and its clients know them."""

import re
import reprlib

from multikueue.model.access.roles import EVERY_NAMESPACE, USUAL_LIFETIME, Role
from multikueue.model.decoding import Section
from multikueue.model.durations import Duration, parse_duration
from multikueue.model.names import is_dns_label
from multikueue.model.objects import Object, parse_time
from multikueue.model.resources import Resource

TOKEN = Resource("multikueue.dev", "v1alpha1", "Token", "tokens")
ADMIN_TOKEN = "admin"
"""The name of the one in the hub's own `admin.kubeconfig`."""

_SHORTEST, _LONGEST = "1s", "3650d"
_SPELLED = re.compile(r"mkt_([-.a-z0-9]+)_[-\w]+", re.ASCII)


class Grant(Section, frozen=True, kw_only=True):
    role: Role
    namespaces: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.role is Role.ADMIN and set(self.namespaces) - {EVERY_NAMESPACE}:
            raise ValueError("an admin is one in every namespace: name none, or use submitter")
        if self.role is not Role.ADMIN and not self.namespaces:
            raise ValueError(f'a {self.role} needs namespaces, or "{EVERY_NAMESPACE}" for all')
        for name in self.namespaces:
            if name != EVERY_NAMESPACE and not is_dns_label(name):
                raise ValueError(f"{reprlib.repr(name)} cannot be the name of a namespace")

    @property
    def roles(self) -> dict[str, Role]:
        """By namespace."""
        return dict.fromkeys(self.namespaces or (EVERY_NAMESPACE,), self.role)


class TokenSpec(Grant, frozen=True, kw_only=True):
    lifetime: Duration = parse_duration(USUAL_LIFETIME, "")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not parse_duration(_SHORTEST, "") <= self.lifetime <= parse_duration(_LONGEST, ""):
            raise ValueError(f"its lifetime must be between {_SHORTEST} and {_LONGEST}")


def has_expired(token: Object, now: float) -> bool:
    return now >= parse_time(token["status"]["expiresAt"])


def spell_token(name: str, secret: str) -> str:
    """The prefix lets a scanner find one that has leaked, and the name says which to revoke."""
    return f"mkt_{name}_{secret}"


def name_in_token(text: str) -> str | None:
    found = _SPELLED.fullmatch(text)
    return found[1] if found else None
