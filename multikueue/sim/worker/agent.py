"""The agent's real controller, driven as `agent.runner` drives it."""

from functools import partial

from multikueue.agent.core.controller import Controller
from multikueue.agent.core.parts import WATCHED
from multikueue.agent.core.policy import Policy
from multikueue.agent.core.requests import Request
from multikueue.model import labels
from multikueue.model.errors import Problem
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import Key, Object
from multikueue.model.resources import Resource
from multikueue.sim.timeline import Alarm, Process
from multikueue.sim.worker.api import Api
from multikueue.sim.worker.rest import Call, serve
from multikueue.sim.worker.watch import Watch

_REQUESTS_AT_ONCE = 8
_POLL_SECONDS = 0.001


class Agent:
    def __init__(self, process: Process, api: Api) -> None:
        self._process = process
        self._timeline = process.timeline
        self._api = api
        self._controller = Controller(Policy(wait_for_pods_ready=None), _REQUESTS_AT_ONCE)
        self._alarm = Alarm(process, self._poll)
        self._unsynced = len(WATCHED)
        for resource in WATCHED:
            selector = labels.QUEUE_NAME if resource in KINDS else ""
            Watch(process, api, resource, self._observe, selector).open(self._synced)

    def _synced(self) -> None:
        self._unsynced -= 1
        self._stir()

    def _observe(self, resource: Resource, key: Key, obj: Object | None) -> None:
        self._controller.observe(resource, key, obj)
        self._stir()

    def _stir(self) -> None:
        if not self._unsynced:
            self._alarm.set(self._timeline.now + _POLL_SECONDS)

    def _poll(self) -> None:
        for request in self._controller.poll(self._timeline.now):
            self._timeline.after(self._latency(), partial(self._arrive, request))
        if self._controller.has_work():
            self._stir()
        self._alarm.set(self._controller.timers.next_due())

    def _arrive(self, request: Request) -> None:
        answer = serve(self._api, Call(request.method, request.resource, request.key, request.body))
        self._process.after(self._latency(), partial(self._answered, request, answer))

    def _answered(self, request: Request, answer: Object | Problem) -> None:
        if isinstance(answer, Problem):
            self._controller.failed(request, answer, self._timeline.now)
        else:
            self._controller.answered(request, answer)
        self._stir()

    def _latency(self) -> float:
        return self._timeline.dice.seconds(0.001, 0.03)
