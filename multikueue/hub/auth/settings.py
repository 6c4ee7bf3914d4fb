"""The `oidc` section of the hub's settings. `docs/admin/teams.md` describes it."""

from pathlib import Path
from typing import Annotated

import msgspec

from multikueue.model.access.tokens import Grant
from multikueue.model.decoding import Section
from multikueue.model.errors import FieldError

_Text = Annotated[str, msgspec.Meta(min_length=1)]


class GroupGrant(Grant, frozen=True, kw_only=True):
    group: _Text


class OidcSettings(Section, frozen=True, kw_only=True):
    issuer: str
    """Exactly as its tokens spell it."""
    audience: _Text
    ca: Path | None = None
    """For an issuer whose certificate the system does not trust."""
    username_claim: _Text = "sub"
    groups_claim: _Text = "groups"
    roles: tuple[GroupGrant, ...] = ()

    def __post_init__(self) -> None:
        if not self.issuer.startswith("https://"):
            raise FieldError("oidc.issuer", "must start with https://")
