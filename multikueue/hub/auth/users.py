"""A caller, and the role that it has in each namespace."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from multikueue.model.tokens import EVERY_NAMESPACE, Role


@dataclass(frozen=True, slots=True)
class User:
    name: str
    groups: tuple[str, ...] = ()
    roles: Mapping[str, Role] = field(default_factory=dict)
    """By namespace, or for `EVERY_NAMESPACE`. An admin is always one in every namespace."""
    expires_at: float = math.inf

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


ANONYMOUS = User("system:anonymous")
ADMIN = User("admin", roles={EVERY_NAMESPACE: Role.ADMIN})
"""Whoever holds the token in the hub's own `admin.kubeconfig`."""
