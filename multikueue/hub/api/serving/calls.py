"""A request, in the terms that roles and handlers use."""

import reprlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from aiohttp import web

from multikueue.hub.api.serving import statuses
from multikueue.hub.api.views.objects import Row, View
from multikueue.hub.auth.access import Access
from multikueue.hub.auth.users import User
from multikueue.hub.leadership.leader import Leader
from multikueue.hub.leadership.replica import Replica
from multikueue.model.resources import Resource


@dataclass(slots=True)
class Visit:
    """For any path."""

    request: web.Request
    user: User
    """`ANONYMOUS` on a public path, whatever token came."""
    replica: Replica


@dataclass(slots=True)
class Call(Visit):
    """For a resource."""

    leader: Leader
    verb: str
    view: View
    namespace: str
    name: str
    """Empty for a collection, until a create has read its body."""
    subresource: str
    warnings: list[str] = field(default_factory=list)
    is_dry_run: bool = False
    """For the audit line, since a delete may ask for it in its body."""

    @property
    def resource(self) -> Resource:
        return self.view.resource

    def find(self, *, staged: bool = False) -> Row:
        """The object that it names."""
        if row := self.view.find(self.leader, (self.namespace, self.name), staged=staged):
            return row
        raise statuses.not_found(self.resource, self.name)

    def number(self, parameter: str) -> int:
        """A whole number from the query, or 0."""
        text = self.request.query.get(parameter) or "0"
        if not (text.isascii() and text.isdecimal() and len(text) < 20):
            raise statuses.bad_request(f"{parameter}: {reprlib.repr(text)} is not a whole number")
        return int(text)

    def respond(self, body: bytes, status: int = 200) -> web.Response:
        return web.Response(body=body, status=status, headers=self.headers())

    def headers(self, content_type: str = "application/json") -> list[tuple[str, str]]:
        warnings = (("Warning", f'299 - "{_quotable(text)}"') for text in self.warnings)
        return [("Content-Type", content_type), *warnings]


Handler = Callable[[Call], Awaitable[web.StreamResponse]]


class Endpoint(NamedTuple):
    handler: Handler
    access: Access = Access.ADMIN


def is_set(request: web.Request, flag: str) -> bool:
    return request.query.get(flag, "false").lower() not in ("false", "0")


def _quotable(text: str) -> str:
    return "".join(c if " " <= c <= "~" and c not in '"\\' else "'" for c in text[:256])
