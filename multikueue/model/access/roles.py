"""The words for roles. They are apart from `tokens`, so that the command line starts quickly."""

from enum import StrEnum

EVERY_NAMESPACE = "*"
USUAL_LIFETIME = "30d"


class Role(StrEnum):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    SUBMITTER = "submitter"
    ADMIN = "admin"
