"""The hub's connection to one worker: its watches, its health and its own queue of requests."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cache, partial

from aiohttp import ClientConnectorCertificateError
from msgspec.structs import replace

from multikueue.dispatch.actions import Discard, Examine, Prepare, Reply, Request
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.hub.cancellation import raise_if_cancelled, start_in
from multikueue.hub.workers.calls import call
from multikueue.hub.workers.examiner import Examiner
from multikueue.hub.workers.inventory import InventoryWatches
from multikueue.hub.workers.news_rounds import NewsRounds
from multikueue.hub.workers.slots import Slots
from multikueue.hub.workers.turnstile import Turnstile
from multikueue.hub.workers.watches import check_serves_queues, mirror, open_namespaces
from multikueue.kube.access.kubeconfig import Kubeconfig
from multikueue.kube.client import KubeClient, Unreachable
from multikueue.kube.informer import Identified
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Key, Object
from multikueue.model.resources import LOCAL_QUEUE, NAMESPACE, SECRET, Resource
from multikueue.model.text import printable
from multikueue.model.trouble import Trouble

log = logging.getLogger(__name__)

_PROBE_EVERY_SECONDS = 2.0
_PROBE_SECONDS = 5.0
_REQUESTS_AT_ONCE = 16  # each has a connection, whose handshake costs as much as a whole job
# A job that is on its way goes before the next sets out, and both go before tidying up.
_PATIENCE_SECONDS: Mapping[type[Request], float] = {Prepare: 1.0, Discard: 10.0}
_WAIT_FOR_LOG_SECONDS = 1.0


class WorkerLink:
    """Any failure drops the whole connection, and the next one starts from fresh lists.

    So the dispatcher never hears from two connections, nor from a cluster it has not identified.
    """

    def __init__(
        self,
        name: str,
        kubeconfig: Callable[[], Kubeconfig],
        events: Callable[[], Dispatcher],
        hub_id: str,
        turnstile: Turnstile,
        namespaces: frozenset[str] | None = None,
        checks_secrets: bool = False,
    ) -> None:
        self.client: KubeClient | None = None
        """Set while the worker is connected."""
        self.name = name
        self.namespaces = namespaces
        """To which the hub keeps there. None for all."""
        self.checks_secrets = checks_secrets
        self.turnstile = turnstile
        self.new_kubeconfig = kubeconfig
        self._kubeconfig = cache(kubeconfig)  # or each try at a dead worker would run its plugin
        self._events = events
        self._hub_id = hub_id
        self._tasks: asyncio.TaskGroup | None = None
        self._slots = Slots(_REQUESTS_AT_ONCE)
        self._examiner = Examiner()
        self._rounds = NewsRounds()
        self._last_about: dict[Key, asyncio.Task[None]] = {}
        self._trouble = Trouble()

    async def run(self) -> None:
        while True:
            try:
                await self._connect()
            except* Problem as problems:
                self._lost(problems.exceptions[0])
            raise_if_cancelled()
            await asyncio.sleep(self._trouble.pause(longest=2))

    def send(self, request: Request, job: Object | None, after: Awaitable[None] | None) -> None:
        """While the connection is closing this does nothing, and `workers.lost` follows."""
        if self._tasks:
            sending = self._send(request, job, after, self._last_about.get(request.key))
            if task := start_in(self._tasks, sending):
                self._last_about[request.key] = task

    async def _connect(self) -> None:
        async with KubeClient(self._kubeconfig()) as client, asyncio.TaskGroup() as tasks:
            try:
                cluster_id = await _identify(client)
                tasks.create_task(_probe(client, cluster_id))
                await check_serves_queues(client)
                await self.turnstile.enter()
                self._events().workers.found(self.name, cluster_id)
                let_in = await open_namespaces(client, tasks, self.namespaces)
                kinds = self._events().world.kinds
                inventory = InventoryWatches(client, tasks, self._seen, self._shows)
                inventory.follow_all_but_secrets(let_in)
                seen = (
                    partial(self._seen_with_secrets, inventory)
                    if self.checks_secrets
                    else self._seen
                )
                pace = self._rounds.join
                await mirror(client, tasks, let_in, self._hub_id, kinds, seen, self._lacks, pace)
                await inventory.until_listed()
                self.client, self._tasks = client, tasks
                self._trouble.clear()
                log.info("worker %s is connected", self.name)
                self._events().workers.synced(self.name, let_in)
                await asyncio.Future()
            finally:
                self.client = self._tasks = None
                self._last_about.clear()

    def _seen(self, resource: Resource, key: Key, obj: Object | None) -> None:
        workers = self._events().workers
        workers.changed(self.name, resource, key, obj)
        self._rounds.are_needed = workers.has_long_line(self.name)

    def _seen_with_secrets(
        self, inventory: InventoryWatches, resource: Resource, key: Key, obj: Object | None
    ) -> None:
        """They are watched only in the namespaces to which a job could go."""
        if resource is LOCAL_QUEUE:
            inventory.follow(SECRET, key[0])
        self._seen(resource, key, obj)

    def _shows(self, resource: Resource, namespace: str, is_shown: bool) -> None:
        self._events().workers.shows(self.name, resource, namespace, is_shown)

    def _lacks(self, obstacles: Mapping[Resource, str]) -> None:
        self._events().workers.lacks(self.name, obstacles)

    def _lost(self, problem: Exception) -> None:
        reason = str(problem)
        # A connection that breaks says little. The next try at it finds the cause, if any.
        is_first_break = not self._trouble.failures and isinstance(problem, Unreachable)
        if self._trouble.note("" if is_first_break else reason):
            log.warning("worker %s: %s", self.name, printable(reason))
        self._events().workers.lost(self.name, reason, silent=_is_silence(problem))

    async def _send(
        self,
        request: Request,
        job: Object | None,
        after: Awaitable[None] | None,
        earlier: asyncio.Task[None] | None,
    ) -> None:
        if after:
            await after
        if earlier:
            await asyncio.wait([earlier])
        if isinstance(request, Examine):
            await self._begin_examining(request)
        else:
            await self._call(request, job)
        if self._last_about.get(request.key) is asyncio.current_task():
            del self._last_about[request.key]

    async def _call(self, request: Request, job: Object | None) -> None:
        async with self._slots.taken(_PATIENCE_SECONDS.get(type(request), 0)):
            if (client := self.client) is None:
                return
            sent_at = time.time()
            try:
                reply = await call(client, request, job)
            except Problem as problem:
                reply = Reply(error=problem)
        await self._rounds.join()
        self._events().replied(request, replace(reply, sent_at=sent_at))

    async def _begin_examining(self, request: Examine) -> None:
        """The next request may stop the pods, so it waits for their log, though not for long."""
        client, secured = self.client, asyncio.Event()

        async def examine() -> None:
            assert client
            reply = await self._examiner.examine(client, request, secured)
            self._events().replied(request, reply)

        if self._tasks and start_in(self._tasks, examine()):
            with suppress(TimeoutError):
                await asyncio.wait_for(secured.wait(), _WAIT_FOR_LOG_SECONDS)


async def _identify(client: KubeClient) -> str:
    path = NAMESPACE.path(name="kube-system")
    namespace = await client.request("GET", path, seconds=_PROBE_SECONDS)
    return client.read(namespace, Identified).metadata.uid


def _is_silence(problem: Exception) -> bool:
    """One that refuses the hub, or that the hub does not trust, is there and runs its jobs."""
    if isinstance(problem, ApiError):
        return problem.code >= 500
    is_untrusted = isinstance(problem.__cause__, ClientConnectorCertificateError)
    return isinstance(problem, Unreachable) and not is_untrusted


async def _probe(client: KubeClient, cluster_id: str) -> None:
    """A watch that has gone silent looks like a quiet cluster, so ask."""
    while True:
        await asyncio.sleep(_PROBE_EVERY_SECONDS)
        if await _identify(client) != cluster_id:
            raise Problem(f"{client.server} is now a different cluster")
