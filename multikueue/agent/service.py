"""The agent process: its webhook, and one term of leadership after another."""

import asyncio
import logging
import os
import secrets
import signal
import socket
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from aiohttp import web

from multikueue.agent import install
from multikueue.agent.colocation_cleanup import withdraw_offers
from multikueue.agent.core.generated import objects
from multikueue.agent.crds import SERVED
from multikueue.agent.lease import Deposed, Lease
from multikueue.agent.runner import Runner
from multikueue.agent.settings import NAME, Settings
from multikueue.agent.webhook.address import choose_address
from multikueue.agent.webhook.server import Webhook, unregister
from multikueue.host.heap import thaw
from multikueue.host.serving import serving
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient, Unreachable
from multikueue.model.errors import ApiError, Problem, first_error
from multikueue.model.resources import NAMESPACE, WORKLOAD
from multikueue.model.trouble import Trouble
from multikueue.telemetry.metrics import answer_scrape, process_metrics
from multikueue.telemetry.spans import Spans
from multikueue.telemetry.tracing import open_spans

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_DRAIN_SECONDS = 5


async def run_agent(settings: Settings) -> None:
    """Until SIGTERM or SIGINT, or a `Problem` that trying again cannot mend."""
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    try:
        with open_spans(NAME) as spans:
            agent = _Agent(settings, spans)
            async with asyncio.TaskGroup() as tasks:
                running = tasks.create_task(agent.run())
                await stopping.wait()
                await agent.drain()
                running.cancel()
    except* Problem as problems:
        raise first_error(problems) from None


class _Agent:
    def __init__(self, settings: Settings, spans: Spans | None) -> None:
        self._settings = settings
        self._spans = spans
        self._client = KubeClient(from_file(settings.kubeconfig))
        self._runner: Runner | None = None
        self._has_led = False

    async def run(self) -> None:
        settings = self._settings
        async with self._client as client:
            webhook = self._webhook()
            await install.refuse_kueue(client)
            if not settings.install_crds:
                await install.require_crds(client)
            await install.ensure(client, NAMESPACE.manifest(settings.namespace))
            identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
            lease = Lease(client, settings.namespace, identity, settings.lease_seconds)
            async with webhook.serving() if webhook else nullcontext(), self._serving_metrics():
                try:
                    await self._lead_when_elected(lease, webhook)
                finally:
                    await lease.release()

    async def drain(self) -> None:
        """So that the next leader, which starts at once, finds every write of this one."""
        if self._runner:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._runner.drain(), _DRAIN_SECONDS)

    def _serving_metrics(self) -> AbstractAsyncContextManager[object]:
        async def scrape(_: web.Request) -> web.Response:
            runner = self._runner
            own = runner.metrics() if runner else ()
            return await answer_scrape([*process_metrics(leads=runner is not None), *own])

        async def alive(_: web.Request) -> web.Response:
            return web.Response(text="ok")

        if (address := self._settings.metrics_listen) is None:
            return nullcontext()
        app = web.Application()
        app.add_routes([web.get("/metrics", scrape), web.get("/healthz", alive)])
        return serving(app, address.host, address.port)

    def _webhook(self) -> Webhook | None:
        if not self._settings.webhook.enabled:
            return None
        own_cluster = os.environ.get("KUBERNETES_SERVICE_HOST")
        address = choose_address(self._settings, self._client.server, own_cluster)
        return Webhook(self._client, self._settings, address)

    async def _lead_when_elected(self, lease: Lease, webhook: Webhook | None) -> None:
        trouble = Trouble()
        while True:
            try:
                await lease.acquire()
                trouble.clear()
                await self._lead(lease, webhook)
            except* (Deposed, Unreachable, ApiError) as problems:
                problem = first_error(problems)
                # An API server that is starting also refuses, until it has loaded its roles.
                if isinstance(problem, ApiError) and problem.code < 500 and not self._has_led:
                    raise
                if trouble.note(problem):
                    log.warning("%s", problem)
            self._runner = None
            await asyncio.sleep(_RETRY_SECONDS)
            thaw()

    async def _lead(self, lease: Lease, webhook: Webhook | None) -> None:
        """Ends only by raising. Nothing that one term knows is kept for the next."""
        client, crds = self._client, SERVED if self._settings.install_crds else ()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(lease.keep())
            await install.install_crds(client, [each for each in crds if each is not WORKLOAD])
            if not self._settings.colocation:
                await withdraw_offers(client, self._settings.concurrent_writes)
            await (webhook.register(tasks, lease.check) if webhook else unregister(client))
            if (generate := self._settings.generate) and generate.queue:
                await install.ensure(client, objects.queue({}))  # or bootstrap would make another
            # Last, so that whoever sees Workloads served can use all the rest.
            await install.install_crds(client, [each for each in crds if each is WORKLOAD])
            self._has_led = True
            self._runner = Runner(client, self._settings, self._spans, lease.check)
            await self._runner.run()
