"""One log line for each write, however it ends. It holds no body, query or header."""

import logging
from dataclasses import dataclass

from aiohttp import web

from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.serving.proxy import FORWARDED
from multikueue.hub.auth.users import ANONYMOUS, User
from multikueue.model.text import clipped

log = logging.getLogger("multikueue.audit")

CLIENT_LEFT = 499


@dataclass(slots=True)
class Line:
    """Filled in as the request goes on."""

    request: web.Request
    is_owed: bool
    """Not for a read, nor while another replica answers for this request."""
    user: User = ANONYMOUS
    call: Call | None = None
    code: int = CLIENT_LEFT

    def write(self) -> None:
        if not self.is_owed:
            return
        request, call = self.request, self.call
        fields = {"user": self.user.name}
        if call:
            fields |= {
                "verb": call.verb,
                "resource": "/".join(filter(None, (call.resource.name, call.subresource))),
                "namespace": call.namespace,
                "object": call.name,
                "labelSelector": request.query.get("labelSelector", ""),
                "fieldSelector": request.query.get("fieldSelector", ""),
                "dryRun": "All" if call.is_dry_run else request.query.get("dryRun", ""),
            }
        else:
            fields |= {"method": request.method, "path": request.rel_url.raw_path}
        fields |= {"peer": request.remote or "", "forwardedFor": request.headers.get(FORWARDED, "")}
        given = {name: clipped(text) for name, text in fields.items() if text}
        log.info("audit", extra={**given, "code": self.code})
