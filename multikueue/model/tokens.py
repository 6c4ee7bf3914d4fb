"""The hub's own credentials, as its API and the command line both know them."""

from enum import StrEnum

EVERY_NAMESPACE = "*"


class Role(StrEnum):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    SUBMITTER = "submitter"
    ADMIN = "admin"
