"""The hub's connection to one worker: its watches, its health and its own queue of requests."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from aiohttp import ClientConnectorCertificateError

from multikueue.dispatch.actions import Reply, Request
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.mirror import MIRRORED
from multikueue.dispatch.timers import backoff
from multikueue.hub.cancellation import raise_if_cancelled
from multikueue.hub.worker_calls import call
from multikueue.kube.client import KubeClient, Unreachable
from multikueue.kube.informer import Identified, Informer
from multikueue.kube.kubeconfig import Kubeconfig
from multikueue.model import labels, resources
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds_table import KINDS
from multikueue.model.objects import Key, Object
from multikueue.model.resources import CLUSTER_QUEUE, NAMESPACE, Resource
from multikueue.model.text import printable

log = logging.getLogger(__name__)

_PROBE_EVERY_SECONDS = 2.0
_PROBE_SECONDS = 5.0
_REQUESTS_AT_ONCE = 32
# A queue works without these, so a worker that does not serve one is taken to have none.
_OPTIONAL = (
    resources.ADMISSION_CHECK,
    resources.COHORT,
    resources.TOPOLOGY,
    resources.WORKLOAD_PRIORITY_CLASS,
)
_LOOK_FOR_KIND_SECONDS = 5.0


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
            sending = self._send(request, job, after, self._last_about.get(request.key))
            try:
                self._last_about[request.key] = self._tasks.create_task(sending)
            except RuntimeError:  # a watch has just failed, and `_connect` is yet to hear of it
                sending.close()

    async def _connect(self) -> None:
        async with KubeClient(self._kubeconfig()) as client, asyncio.TaskGroup() as tasks:
            try:
                cluster_id = await _identify(client)
                tasks.create_task(_probe(client, cluster_id))
                await _check_serves_queues(client)
                self._events().worker_found(self._name, cluster_id)
                await self._mirror(client, tasks)
                self.client, self._tasks = client, tasks
                self._failures, self._reported = 0, ""
                log.info("worker %s is connected", self._name)
                self._events().worker_synced(self._name)
                await asyncio.Future()
            finally:
                self.client = self._tasks = None
                self._last_about.clear()

    async def _mirror(self, client: KubeClient, tasks: asyncio.TaskGroup) -> None:
        """Returns once all that it serves has been listed."""
        listing = []
        for resource in (*MIRRORED, *KINDS):
            query = self._ours if resource in KINDS else None
            informer = Informer(client, resource, partial(self._seen, resource), query=query)
            if resource in _OPTIONAL and not await _serves(client, resource):
                tasks.create_task(_follow_once_served(client, resource, informer))
            else:
                tasks.create_task(informer.run())
                listing.append(informer)
        for informer in listing:
            await informer.synced.wait()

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
        self._events().worker_lost(self._name, reason, silent=_is_silence(problem))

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
    return client.read(namespace, Identified).metadata.uid


def _is_silence(problem: Exception) -> bool:
    """One that refuses the hub, or that the hub does not trust, is there and runs its jobs."""
    if isinstance(problem, ApiError):
        return problem.code >= 500
    is_untrusted = isinstance(problem.__cause__, ClientConnectorCertificateError)
    return isinstance(problem, Unreachable) and not is_untrusted


async def _serves(client: KubeClient, resource: Resource) -> bool:
    try:
        await client.get(resource.path(), {"limit": "1"})
    except ApiError as error:
        if error.code != 404:
            raise
        return False
    return True


async def _check_serves_queues(client: KubeClient) -> None:
    if not await _serves(client, CLUSTER_QUEUE):
        wanted = CLUSTER_QUEUE.api_version
        raise Problem(f"it does not serve {wanted}; run Kueue or `multikueue agent` there")


async def _follow_once_served(client: KubeClient, resource: Resource, informer: Informer) -> None:
    while not await _serves(client, resource):
        await asyncio.sleep(_LOOK_FOR_KIND_SECONDS)
    await informer.run()


async def _probe(client: KubeClient, cluster_id: str) -> None:
    """A watch that has gone silent looks like a quiet cluster, so ask."""
    while True:
        await asyncio.sleep(_PROBE_EVERY_SECONDS)
        if await _identify(client) != cluster_id:
            raise Problem(f"{client.server} is now a different cluster")
