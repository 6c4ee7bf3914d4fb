"""A caller, and the role that it has in each namespace."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from multikueue.model.access.roles import EVERY_NAMESPACE, Role
from multikueue.model.access.tokens import Grant


@dataclass(frozen=True, slots=True)
class User:
    name: str
    """`admin`, `token:NAME` or `oidc:NAME`, so that no one can pass for another."""
    groups: tuple[str, ...] = ()
    roles: Mapping[str, Role] = field(default_factory=dict)
    """By namespace, or for `EVERY_NAMESPACE`. An admin is always one in every namespace."""
    expires_at: float = math.inf
    digest: bytes = field(default=b"", repr=False)
    """Of its token, if that is one that the hub can revoke."""

    @property
    def is_admin(self) -> bool:
        return self.roles.get(EVERY_NAMESPACE) is Role.ADMIN

    @property
    def sees_all(self) -> bool:
        return EVERY_NAMESPACE in self.roles

    @property
    def namespaces(self) -> frozenset[str]:
        """Those that it was given by name. With `sees_all` it sees the others too."""
        return frozenset(self.roles) - {EVERY_NAMESPACE}

    def sees(self, namespace: str) -> bool:
        return self.sees_all or namespace in self.roles

    def submits_to(self, namespace: str) -> bool:
        held = self.roles.get(namespace), self.roles.get(EVERY_NAMESPACE)
        return Role.SUBMITTER in held or Role.ADMIN in held

    def spelled_roles(self) -> list[str]:
        """Such as `submitter:vision`."""
        return [f"{role}:{namespace}" for namespace, role in sorted(self.roles.items())]


ANONYMOUS = User("system:anonymous")


def roles_of(grants: Iterable[Grant]) -> dict[str, Role]:
    """The highest in each namespace."""
    rising = sorted(grants, key=lambda grant: list(Role).index(grant.role))
    return {namespace: role for grant in rising for namespace, role in grant.roles.items()}
