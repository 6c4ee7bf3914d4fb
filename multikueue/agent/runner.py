"""Runs the controller against an API server, for one term of leadership."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from prometheus_client import Metric

from multikueue.agent.core.controller import Controller
from multikueue.agent.core.interests import Interest
from multikueue.agent.core.jobs import pod_groups
from multikueue.agent.core.parts import WATCHED
from multikueue.agent.core.pods.census import LIVE_PODS
from multikueue.agent.core.provisioning.provisioner import MADE
from multikueue.agent.core.requests import Request
from multikueue.agent.observer import Observer
from multikueue.agent.sampler import sample_forever
from multikueue.agent.settings import NAME, Settings
from multikueue.kube.client import KubeClient
from multikueue.kube.informer import Informer
from multikueue.kube.optional import follow_when_served
from multikueue.model import labels
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Key, Object
from multikueue.model.resources import POD, Resource
from multikueue.model.trouble import Trouble
from multikueue.telemetry.spans import Spans

log = logging.getLogger(__name__)

_QUERIES = {POD: {"fieldSelector": LIVE_PODS}}
_PROBE_SECONDS = 5
# Unknown fields are dropped either way, and the server need not look for them to warn no one.
_AS_THE_AGENT = {"fieldManager": NAME, "fieldValidation": "Ignore"}
_MERGE = {"Content-Type": "application/merge-patch+json"}


class Runner:
    def __init__(
        self,
        client: KubeClient,
        settings: Settings,
        spans: Spans | None,
        check_leadership: Callable[[], None],
    ) -> None:
        self._client = client
        self._check_leadership = check_leadership
        self._colocation = settings.colocation
        self._observer = Observer(spans)
        witness = self._observer.workload_changed
        self._controller = Controller(settings, settings.concurrent_writes, witness)
        self._selectors = dict.fromkeys(self._controller.kinds, labels.QUEUE_NAME)
        self._selectors |= dict.fromkeys(MADE, f"{labels.MANAGED}=true")
        self._selectors[pod_groups.QUEUED_POD] = pod_groups.SELECTOR
        self._news = asyncio.Event()
        self._informers: dict[Resource, Informer] = {}
        self._trouble = Trouble()
        self._stopping = False
        self._silent = asyncio.Event()
        self._silent.set()

    def metrics(self) -> Iterable[Metric]:
        return self._observer.metrics(self._controller.backlog)

    async def drain(self) -> None:
        """Sends nothing more, and returns once all that was sent has been answered."""
        self._stopping = True
        await self._silent.wait()

    async def run(self) -> None:
        """Until cancelled, or `check_leadership` raises."""
        async with asyncio.TaskGroup() as tasks:
            follow, optional = partial(self._follow, tasks), self._controller.optional
            await follow(WATCHED)
            await follow_when_served(self._client, tasks, optional, follow, _report_refusals)
            log.info("admitting workloads on %s", self._client.server)
            if (node_keeper := self._controller.node_keeper) and (colocation := self._colocation):
                sampling = sample_forever(
                    self._client, node_keeper, colocation.interval, self._news.set
                )
                tasks.create_task(sampling)
            while not self._stopping:
                for request in self._controller.poll(time.time()):
                    self._silent.clear()
                    tasks.create_task(self._send(request))
                for interest in self._controller.interests.take_new():
                    tasks.create_task(self._take_up(tasks, interest))
                await self._until_needed()

    async def _until_needed(self) -> None:
        if self._controller.has_work():
            await asyncio.sleep(0)
            return
        self._news.clear()
        due, loop = self._controller.timers.next_due(), asyncio.get_running_loop()
        alarm = None if due is None else loop.call_later(due - time.time(), self._news.set)
        await self._news.wait()
        if alarm:
            alarm.cancel()

    async def _follow(self, tasks: asyncio.TaskGroup, resources: Sequence[Resource]) -> None:
        """Returns once all that exists of them has been observed."""
        for resource in resources:
            if resource not in self._informers:
                self._informers[resource] = self._informer(resource)
                tasks.create_task(self._informers[resource].run_forever())
        for resource in resources:
            await self._informers[resource].synced.wait()

    async def _take_up(self, tasks: asyncio.TaskGroup, interest: Interest) -> None:
        """A CRD or a permission may come later than the agent, or never."""
        trouble = Trouble()
        while True:
            with suppress(Problem):  # an outage, which the watches report
                if (obstacle := await self._why_unlisted(interest.resources)) is None:
                    break
                if trouble.note(obstacle):
                    log.info("waiting to watch more: %s", obstacle)
                self._controller.interests.report(interest, obstacle)
                self._news.set()
            await asyncio.sleep(_PROBE_SECONDS)
        await self._follow(tasks, interest.resources)
        self._controller.interests.report(interest, None)
        self._news.set()

    async def _why_unlisted(self, resources: Iterable[Resource]) -> str | None:
        for resource in resources:
            try:
                await self._client.get(resource.path(), {"limit": "1"})
            except ApiError as error:
                if error.code == 404:
                    return f"the cluster does not serve {resource.api_version} {resource.kind}"
                if error.code == 403:
                    return error.message
                raise
        return None

    def _informer(self, resource: Resource) -> Informer:
        selector = self._selectors.get(resource)
        query = {"labelSelector": selector} if selector else _QUERIES.get(resource)
        return Informer(self._client, resource, partial(self._observe, resource), query=query)

    def _observe(self, resource: Resource, key: Key, obj: Object | None) -> None:
        self._controller.observe(resource, key, obj)
        self._news.set()

    async def _send(self, request: Request) -> None:
        self._check_leadership()
        query = None if request.method in ("GET", "DELETE") else _AS_THE_AGENT
        headers = _MERGE if request.method == "PATCH" else None
        try:
            answer = await self._client.request(
                request.method, request.path, request.body, query, headers=headers
            )
        except Problem as problem:
            is_fault = self._controller.failed(request, problem, time.time())
            if is_fault and self._trouble.note(problem):
                log.warning("%s: %s", request, problem)
        else:
            self._controller.answered(request, answer)
        if not self._controller.awaits_answers:
            self._silent.set()
        self._news.set()


def _report_refusals(obstacles: Mapping[Resource, ApiError | None]) -> None:
    for resource, error in obstacles.items():
        if error:
            log.warning("no %s is admitted: %s", resource.kind, error)
