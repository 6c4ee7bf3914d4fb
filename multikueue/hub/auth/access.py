"""Whom a route or a path is for. The API enforces this rule, and `can-i` answers from it."""

from enum import Enum

from multikueue.hub.auth.users import User


class Access(Enum):
    """Each value names those whom it lets in, to end a refusal's sentence."""

    PUBLIC = "anyone"
    """Needs no token, so it must hold no data."""
    SIGNED_IN = "anyone who has signed in"
    MEMBER = "anyone with a role"
    """What it shows of any namespace, its handler must filter by the user."""
    VIEWER = "viewers and submitters of that namespace"
    SUBMITTER = "submitters of that namespace"
    FLEET_VIEWER = "those who see all namespaces"
    ADMIN = "admins"

    def allows(self, user: User, namespace: str = "") -> bool:
        match self:
            case Access.PUBLIC | Access.SIGNED_IN:
                return True
            case Access.MEMBER:
                return bool(user.roles)
            case Access.VIEWER:
                return user.sees(namespace)
            case Access.SUBMITTER:
                return user.submits_to(namespace)
            case Access.FLEET_VIEWER:
                return user.sees_all
            case Access.ADMIN:
                return user.is_admin
