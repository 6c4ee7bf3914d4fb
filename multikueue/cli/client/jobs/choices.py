"""The ways to say which jobs a command is about: by name, or by label."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from multikueue.cli.client.connection import Hub, check_name
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.model.errors import Problem
from multikueue.model.resources import Resource

_SHORT_NAMES = {"deploy": "deployment", "sts": "statefulset"}
_SHORT_NAMES |= dict.fromkeys(("po", "pod", "pods"), "podgroup")


def means(spelling: str, resource: Resource) -> bool:
    """Whether a lower-case KIND, as kubectl takes it, is that one. An empty one is any."""
    kind, _, group = _SHORT_NAMES.get(spelling, spelling).partition(".")
    is_in_group = group in ("", resource.group, f"{resource.version}.{resource.group}")
    return is_in_group and kind in ("", resource.kind.lower(), resource.plural)


class Name(NamedTuple):
    """NAME, or KIND/NAME with the kind spelled as kubectl takes it."""

    kind: str
    name: str

    @classmethod
    def of(cls, argument: str) -> Self:
        kind, slash, name = argument.rpartition("/")
        if slash and not re.fullmatch(r"[a-z][-a-z0-9.]*", kind.lower()):
            advice = "write NAME or KIND/NAME, with -n for its namespace"
            raise Problem(f"{argument} is not a job: {advice}")
        return cls(kind.lower(), check_name(name, "job"))

    def fits(self, row: JobRow) -> bool:
        return self.name == row.name and means(self.kind, row.resource)

    def __str__(self) -> str:
        return f"{self.kind or 'job'} {self.name}"


class Choice(NamedTuple):
    """Some jobs by name, or else all that match the selector."""

    names: tuple[Name, ...]
    selector: str
    everywhere: bool

    @classmethod
    def of(cls, names: Sequence[str], selector: str | None, everywhere: bool = False) -> Self:
        if names and (selector or everywhere):
            raise Problem("names do not go with -l or -A: give names, with -n for their namespace")
        if selector and not selector.isascii():  # a URL could lose bytes that are no text
            raise Problem(f"{selector!a} is not a selector: labels have only ASCII characters")
        unique = dict.fromkeys(map(Name.of, names))
        return cls(tuple(unique), (selector or "").strip(), everywhere)

    def covers(self, row: JobRow) -> bool:
        return not self.names or any(name.fits(row) for name in self.names)

    def namespace(self, hub: Hub) -> str:
        return "" if self.everywhere else hub.namespace

    def query(self) -> dict[str, str]:
        return {"labelSelector": self.selector} if self.selector else {}

    def describe(self, hub: Hub) -> str:
        matching = f" that match {self.selector}" if self.selector else ""
        return f"jobs{matching} in " + (
            "any namespace" if self.everywhere else f"namespace {hub.namespace}"
        )
