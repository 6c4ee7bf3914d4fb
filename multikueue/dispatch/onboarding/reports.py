"""The bodies of the `Fleet`'s subresources `check`, `bootstrap` and `import`."""

from typing import Literal

import msgspec

from multikueue.model.objects import Object


class Finding(msgspec.Struct, frozen=True):
    about: Literal["Connection", "Permission", "CRD", "Queue"]
    fault: str
    fix: str


class Check(msgspec.Struct, frozen=True):
    cluster: str
    user: str | None
    """As whom the worker knows the hub."""
    namespaces: tuple[str, ...] | None
    """To which the hub keeps there. None for all."""
    findings: tuple[Finding, ...]

    @property
    def is_shut_out(self) -> bool:
        return any(each.about in ("Connection", "Permission") for each in self.findings)


class Proposal(msgspec.Struct, frozen=True):
    objects: tuple[Object, ...]
    """In the order in which to apply them."""
    notes: tuple[str, ...] = ()
