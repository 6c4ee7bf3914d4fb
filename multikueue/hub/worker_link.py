"""The hub's connection to one worker: its watches, its health and its own queue of requests."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from multikueue.dispatch.actions import Reply, Request
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.mirror import MIRRORED
from multikueue.dispatch.timers import backoff
from multikueue.hub.cancellation import raise_if_cancelled
from multikueue.hub.worker_calls import call
from multikueue.kube.client import KubeClient, Unreachable
from multikueue.kube.informer import Informer
from multikueue.kube.kubeconfig import Kubeconfig
from multikueue.model import labels
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds_table import KINDS
from multikueue.model.objects import Key, Object
from multikueue.model.resources import CLUSTER_QUEUE, NAMESPACE, Resource
from multikueue.model.text import printable

log = logging.getLogger(__name__)

_PROBE_EVERY_SECONDS = 2.0
_PROBE_SECONDS = 5.0
_REQUESTS_AT_ONCE = 32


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
    ) -> None:
        self.client: KubeClient | None = None
        """Set while the worker is connected."""
        self._name = name
        self._kubeconfig = kubeconfig
        self._events = events
        self._ours = {"labelSelector": f"{labels.HUB_ID}={hub_id}"}
        self._tasks: asyncio.TaskGroup | None = None
        self._slots = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        self._last_about: dict[Key, asyncio.Task[None]] = {}
        self._failures = 0
        self._reported = ""

    async def run(self) -> None:
        while True:
            try:
                await self._connect()
            except* Problem as problems:
                self._lost(problems.exceptions[0])
            raise_if_cancelled()
            await asyncio.sleep(backoff(self._failures, first=0.1, longest=2))

    def send(self, request: Request, job: Object | None, after: Awaitable[None] | None) -> None:
        """While the connection is closing this does nothing, and `worker_lost` follows."""
        if self._tasks:
            earlier = self._last_about.get(request.key)
            task = self._tasks.create_task(self._send(request, job, after, earlier))
            self._last_about[request.key] = task

    async def _connect(self) -> None:
        async with KubeClient(self._kubeconfig()) as client, asyncio.TaskGroup() as tasks:
            try:
                cluster_id = await _identify(client)
                await _check_serves_queues(client)
                self._events().worker_found(self._name, cluster_id)
                tasks.create_task(_probe(client, cluster_id))
                informers = [Informer(client, r, partial(self._seen, r)) for r in MIRRORED]
                for resource in KINDS:
                    handler = partial(self._seen, resource)
                    informers.append(Informer(client, resource, handler, query=self._ours))
                for informer in informers:
                    tasks.create_task(informer.run())
                for informer in informers:
                    await informer.synced.wait()
                self.client, self._tasks = client, tasks
                self._failures, self._reported = 0, ""
                log.info("worker %s is connected", self._name)
                self._events().worker_synced(self._name)
                await asyncio.Future()
            finally:
                self.client = self._tasks = None
                self._last_about.clear()

    def _seen(self, resource: Resource, key: Key, obj: Object | None) -> None:
        self._events().worker_changed(self._name, resource, key, obj)

    def _lost(self, problem: Exception) -> None:
        self._failures += 1
        reason = str(problem)
        # A connection that breaks says little. The next try at it finds the cause, if any.
        is_first_break = self._failures == 1 and isinstance(problem, Unreachable)
        if reason != self._reported and not is_first_break:
            self._reported = reason
            log.warning("worker %s: %s", self._name, printable(reason))
        is_down = isinstance(problem, ApiError) and problem.code >= 500
        silent = is_down or isinstance(problem, Unreachable)
        self._events().worker_lost(self._name, reason, silent=silent)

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
        async with self._slots:
            if (client := self.client) is None:
                return
            sent_at = time.time()
            try:
                reply = await call(client, request, job)
            except Problem as problem:
                reply = Reply(error=problem)
        if self._last_about.get(request.key) is asyncio.current_task():
            del self._last_about[request.key]
        self._events().replied(request, replace(reply, sent_at=sent_at))


async def _identify(client: KubeClient) -> str:
    path = NAMESPACE.path(name="kube-system")
    namespace = await client.request("GET", path, seconds=_PROBE_SECONDS)
    return str(namespace["metadata"]["uid"])


async def _check_serves_queues(client: KubeClient) -> None:
    try:
        await client.get(CLUSTER_QUEUE.path(), {"limit": "1"})
    except ApiError as error:
        if error.code != 404:
            raise
        wanted = CLUSTER_QUEUE.api_version
        raise Problem(
            f"it does not serve {wanted}; run Kueue or `multikueue agent` there"
        ) from None


async def _probe(client: KubeClient, cluster_id: str) -> None:
    """A watch that has gone silent looks like a quiet cluster, so ask."""
    while True:
        await asyncio.sleep(_PROBE_EVERY_SECONDS)
        if await _identify(client) != cluster_id:
            raise Problem(f"{client.server} is now a different cluster")
