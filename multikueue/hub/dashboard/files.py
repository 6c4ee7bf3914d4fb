"""Serves the page's files. They hold no data, so they need no token."""

from functools import cache
from pathlib import Path

from aiohttp import web

HOME = "/dashboard/"

_FOLDER = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{what} 'none'" for what in ("base-uri", "form-action", "frame-ancestors")),
    # With no policy to make them, the browser refuses every string that would be parsed as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def response_for(path: str) -> web.Response:
    if path in ("/", HOME.removesuffix("/")):
        return web.Response(status=302, headers={"Location": HOME})
    if (found := _files().get(path.removeprefix(HOME) or "index.html")) is None:
        return web.Response(status=404, text="The dashboard has no such file.", headers=_HEADERS)
    return web.Response(body=found[0], content_type=found[1], charset="utf-8", headers=_HEADERS)


@cache
def _files() -> dict[str, tuple[bytes, str]]:
    """A request's path is only ever a key of this, and never reaches the file system."""
    return {
        path.relative_to(_FOLDER).as_posix(): (path.read_bytes(), _TYPES[path.suffix])
        for path in _FOLDER.rglob("*")
        if path.suffix in _TYPES
    }
