"""The dashboard on loopback, with its reads passed to the hub under the user's kubeconfig.

So the browser need not trust the hub's certificate, and never gets the user's credentials. Its
token is a key made for this run, which keeps out the machine's other users and other web pages.
"""

import asyncio
import hmac
import re
import secrets
import tempfile
import threading
import webbrowser
from contextlib import AsyncExitStack
from pathlib import Path

from aiohttp import web

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.host.ports import LOOPBACK
from multikueue.host.serving import serving
from multikueue.hub.dashboard import files
from multikueue.kube.client import REQUEST_SECONDS, KubeClient
from multikueue.model.errors import ApiError, Problem

_NAME = r"[a-z0-9][-a-z0-9.]*"
_READS = re.compile(
    r"/apis/multikueue\.dev/v1alpha1/fleets/default/(top|tree|jobs|latency)"
    rf"|/apis/multikueue\.dev/v1alpha1/namespaces/{_NAME}/jobs/{_NAME}/(explain|trace)"
    rf"|/apis/multikueue\.dev/v1alpha1/namespaces/{_NAME}/jobsummaries/{_NAME}"
    rf"|/api/v1/namespaces/{_NAME}/pods(/{_NAME}/log)?"
)
_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


async def serve(hub: Hub, port: int, in_browser: bool) -> bool:
    await hub.expect_many_requests()
    relay, app = _Relay(hub.client), web.Application()
    app.router.add_route("*", "/{path:.*}", relay.handle)
    async with AsyncExitStack() as stack:
        port = await stack.enter_async_context(serving(app, LOOPBACK, port))
        link = f"http://{LOOPBACK}:{port}{files.HOME}#token={relay.key}"
        terminal.note(f"The dashboard of {hub.client.server} is at this link until Ctrl-C:")
        terminal.say(link)
        if in_browser:
            _open(link, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        await asyncio.Event().wait()
    return True


def _open(link: str, private_folder: Path) -> None:
    """By way of a file, since anyone can read a browser's arguments."""
    page = private_folder / "dashboard.html"
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={link}">')
    # With some browsers it returns only when they exit.
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


class _Relay:
    def __init__(self, client: KubeClient) -> None:
        self.key = secrets.token_urlsafe(32)
        self._client = client

    async def handle(self, request: web.Request) -> web.Response:
        if not request.path.startswith("/api"):
            return files.response_for(request.path)
        given = request.headers.get("Authorization", "")
        if not (given.isascii() and hmac.compare_digest(given, f"Bearer {self.key}")):
            return _refusal(401, "open the link that `multikueue dashboard` printed")
        try:
            return await self._pass_on(request)
        except ApiError as error:
            if error.code != 401:
                return _refusal(error.code, error.message)
            # The client reads the kubeconfig again at each refusal, so the page need only wait.
            refused = f"it refuses the credentials in {self._client.kubeconfig.source}"
            return _refusal(503, f"{refused} ({error}); renew them there, and this page goes on")
        except Problem as problem:
            return _refusal(503, str(problem))
        except TimeoutError:
            return _refusal(503, "no answer in time")

    async def _pass_on(self, request: web.Request) -> web.Response:
        if (request.method, request.path) == ("POST", _WHO_AM_I):
            review = await self._client.create(_WHO_AM_I, {})
            return web.json_response(review, headers=_HEADERS)
        if request.method != "GET" or not _READS.fullmatch(request.path):
            return _refusal(403, "`multikueue dashboard` passes on only what the page reads")
        async with (
            asyncio.timeout(REQUEST_SECONDS),
            self._client.stream(request.path, request.query) as body,
        ):
            return web.Response(body=await body.read(), content_type="text/plain", headers=_HEADERS)


def _refusal(code: int, message: str) -> web.Response:
    return web.json_response(ApiError(code, "", message).status(), status=code, headers=_HEADERS)
