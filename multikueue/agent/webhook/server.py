"""Every replica serves the webhook. The leader tells the API server about it."""

import asyncio
import base64
import logging
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from aiohttp import web

from multikueue.agent.settings import NAME, Settings
from multikueue.agent.webhook import borrowers, certificates, guard, rules
from multikueue.agent.webhook.address import Address
from multikueue.host.serving import serving
from multikueue.kube.client import KubeClient
from multikueue.kube.informer import Informer
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds.table import Kinds, kinds_with
from multikueue.model.labels import DEFAULT_QUEUE
from multikueue.model.objects import Key, Object, dig
from multikueue.model.resources import LOCAL_QUEUE, MUTATING_WEBHOOKS, SECRET
from multikueue.model.trouble import Trouble

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 24 * 3600
_RETRY_SECONDS = 2
_IDLE_SECONDS = 3630  # the API server must hang up first, or a review could meet a closing socket
_LARGEST_REVIEW = 8 << 20  # two objects of the API server's 3 MiB limit, with room to spare
_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_ONLY_OURS = {"fieldSelector": f"metadata.name={NAME}"}


class Webhook:
    def __init__(self, client: KubeClient, settings: Settings, address: Address) -> None:
        self._client = client
        self._settings = settings
        self._kinds = kinds_with(settings.kinds)
        self._address = address
        self._port = address.port
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authorities = b""
        self._outdated = asyncio.Event()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        await self._renew()
        patience = {"keepalive_timeout": _IDLE_SECONDS}
        app = web.Application(client_max_size=_LARGEST_REVIEW, handler_args=patience)
        app.router.add_post("/", partial(_review, self._kinds))
        async with (
            serving(app, self._address.bind or "", self._port, self._tls) as self._port,
            asyncio.TaskGroup() as tasks,
        ):
            renewing = tasks.create_task(self._keep_renewing())
            yield
            renewing.cancel()

    async def register(
        self, tasks: asyncio.TaskGroup, check_leadership: Callable[[], None]
    ) -> None:
        """Returns once it is registered. `tasks` then keeps that up to date."""
        user = dig(await self._client.create(_WHO_AM_I, {}), "status", "userInfo", "username")
        defaulting: set[str] = set()

        def note_queue(key: Key, queue: Object | None) -> None:
            takes_jobs = queue is not None and dig(queue, "spec", "stopPolicy") in (None, "None")
            if takes_jobs != (key[0] in defaulting):
                defaulting.symmetric_difference_update({key[0]})
                self._outdated.set()

        async def write() -> None:
            check_leadership()
            await self._write_configuration(user, defaulting)

        only = {"fieldSelector": f"metadata.name={DEFAULT_QUEUE}"}
        queues = Informer(self._client, LOCAL_QUEUE, note_queue, query=only)
        tasks.create_task(queues.run_forever())
        await queues.synced.wait()
        self._outdated.clear()
        await write()
        tasks.create_task(_whenever(self._outdated, write))

    async def _keep_renewing(self) -> None:
        changed, namespace = asyncio.Event(), self._settings.namespace
        secret = Informer(
            self._client, SECRET, lambda *_: changed.set(), namespace=namespace, query=_ONLY_OURS
        )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(secret.run_forever())
            tasks.create_task(_whenever(changed, self._renew))

    async def _renew(self) -> None:
        namespace, host = self._settings.namespace, self._address.host
        authorities = await certificates.renew(self._client, namespace, host, self._tls)
        if authorities != self._authorities:
            self._authorities = authorities
            self._outdated.set()

    async def _write_configuration(self, user: str, defaulting: set[str]) -> None:
        target = self._address.client_config(self._port)
        target["caBundle"] = base64.b64encode(self._authorities).decode()
        settings = self._settings
        others = [guard.hook(user, settings)] if settings.generate or settings.colocation else []
        others += [borrowers.hook()] if settings.colocation else []
        ignored = settings.ignored_namespaces
        hooks = rules.hooks(self._kinds, target, user, ignored, defaulting, others)
        wanted = {"metadata": {"name": NAME}, "webhooks": hooks}
        try:
            await self._client.patch(MUTATING_WEBHOOKS.path(name=NAME), wanted)
        except ApiError as error:
            if error.code != 404:
                raise
            await self._client.create(MUTATING_WEBHOOKS.path(), wanted)


async def unregister(client: KubeClient) -> None:
    """Hooks left from an earlier run would refuse every job that they are asked about."""
    path = MUTATING_WEBHOOKS.path(name=NAME)
    if dig(await client.find(path), "webhooks"):
        await client.patch(path, {"webhooks": []})


async def _review(kinds: Kinds, request: web.Request) -> web.Response:
    try:
        asked = await request.json()
        answer = {name: asked[name] for name in ("apiVersion", "kind")}
        return web.json_response(answer | {"response": rules.review(kinds, asked["request"])})
    except (ValueError, LookupError, TypeError, AttributeError):
        raise web.HTTPBadRequest(text="this is not an AdmissionReview of a job") from None


async def _whenever(event: asyncio.Event, action: Callable[[], Awaitable[None]]) -> None:
    """Also once a day, and again after a failure."""
    trouble = Trouble()
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(_RETRY_SECONDS if trouble.failures else _REFRESH_SECONDS):
                await event.wait()
        event.clear()
        try:
            await action()
            trouble.clear()
        except Problem as problem:
            if trouble.note(problem):
                log.warning("keeping the webhook up to date: %s", problem)
