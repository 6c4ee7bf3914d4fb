"""The hub process: one HTTPS server, and behind it one term of leadership after another."""

import asyncio
import logging
import secrets
import socket
from contextlib import AsyncExitStack
from pathlib import Path

from aiohttp import web

from multikueue.dispatch.timers import backoff
from multikueue.host.certificates import Authority, server_context, write_kubeconfig
from multikueue.host.etcd import EtcdEndpoint, embedded_etcd
from multikueue.host.files import private_folder, sole_use_of, write_private
from multikueue.hub.api.app import build_app
from multikueue.hub.leader import KEPT, Leader
from multikueue.hub.settings import HubSettings
from multikueue.hub.telemetry import open_telemetry
from multikueue.model.errors import Problem
from multikueue.store import election
from multikueue.store.catalog import Catalog
from multikueue.store.etcd import Etcd, EtcdError, connect

log = logging.getLogger(__name__)

_EVERY_ADDRESS = ("0.0.0.0", "::")


class Hub:
    def __init__(self, settings: HubSettings) -> None:
        self._settings = settings
        self._leader: Leader | None = None
        self._failures = 0
        self._reported = ""

    async def run(self) -> None:
        """Until cancelled, or a `Problem` that trying again cannot mend."""
        folder = private_folder(self._settings.data_dir)
        async with AsyncExitStack() as stack:
            stack.enter_context(sole_use_of(folder))
            self._spans = stack.enter_context(open_telemetry())
            await self._serve(folder, stack)
            # The lock above makes this name unique among live processes.
            identity = f"{socket.gethostname()}:{folder.resolve()}"
            while True:
                try:
                    await self._take_a_term(folder, identity)
                except* (EtcdError, election.Deposed) as problems:
                    self._report(_first(problems))
                await asyncio.sleep(backoff(self._failures, first=0.1, longest=1))

    async def _serve(self, folder: Path, stack: AsyncExitStack) -> None:
        host, port = self._settings.host, self._settings.port
        reachable = "127.0.0.1" if host in _EVERY_ADDRESS else host
        authority, token = Authority(folder / "pki"), _admin_token(folder)
        names = dict.fromkeys((reachable, "localhost", "127.0.0.1", *self._settings.advertised))
        tls = server_context(authority.issue_server("hub", names))
        app = build_app(lambda: self._leader, token)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, host, port, ssl_context=tls, backlog=1024).start()
        except OSError as error:
            raise Problem(f"cannot listen on {host}:{port}: {error.strerror}") from error
        public = next(iter(self._settings.advertised), reachable)
        server = f"https://{f'[{public}]' if ':' in public else public}:{runner.addresses[0][1]}"
        path = folder / "admin.kubeconfig"
        write_kubeconfig(path, name="multikueue", server=server, ca=authority.pem, token=token)
        log.info("serving on %s; for kubectl: export KUBECONFIG=%s", server, path)

    async def _take_a_term(self, folder: Path, identity: str) -> None:
        """An etcd of our own lasts one term too, so one that dies is simply started again."""
        async with AsyncExitStack() as stack:
            at: EtcdEndpoint = self._settings.etcd or await stack.enter_async_context(
                embedded_etcd(folder)
            )
            etcd = await stack.enter_async_context(
                connect(at.urls, ca=at.ca, cert=at.cert, key=at.key)
            )
            await self._lead(etcd, identity)

    async def _lead(self, etcd: Etcd, identity: str) -> None:
        claim = await election.campaign(etcd, identity)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(election.keep_leading(etcd, claim))
                catalog = await Catalog.load(etcd, claim, KEPT)
                tasks.create_task(catalog.commits.run())
                leader = Leader(catalog, self._settings, self._spans)
                await leader.recover()
                self._leader, self._failures, self._reported = leader, 0, ""
                log.info("leading")
                await leader.run()
        finally:
            self._leader = None
            await election.resign(etcd, claim)

    def _report(self, problem: BaseException) -> None:
        self._failures += 1
        if str(problem) != self._reported:
            self._reported = str(problem)
            log.warning("%s; trying again", problem)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _admin_token(folder: Path) -> str:
    path = folder / "admin.token"
    if not path.exists():
        write_private(path, secrets.token_urlsafe(32).encode())
    if not (token := path.read_text().strip()):
        raise Problem(f"{path} is empty; delete it to have a new token made")
    return token
