"""Turns the dispatcher's requests into API calls, by the hub's own `workers.calls`.

That coroutine is stepped by hand: its client yields each call, and is resumed with the answer.
So a new request needs nothing here, as long as it awaits nothing but its client.
"""

import types
from collections.abc import Callable, Generator, Mapping
from typing import Any

from multikueue.dispatch.actions import Reply, Request
from multikueue.hub.workers import calls
from multikueue.kube.client import KubeClient, Query
from multikueue.model.errors import Problem
from multikueue.model.objects import Object
from multikueue.sim.worker.rest import Call, parse

Answered = Callable[[Object | Problem], None]


def perform(
    request: Request,
    job: Object | None,
    carry: Callable[[Call, Answered], None],
    replied: Callable[[Reply], None],
) -> None:
    steps = calls.call(_YieldingClient(), request, job)

    def resume(answer: Object | Problem | None) -> None:
        try:
            call = steps.throw(answer) if isinstance(answer, Problem) else steps.send(answer)
        except StopIteration as end:
            reply = end.value
        except Problem as problem:
            reply = Reply(error=problem)
        else:
            carry(call, resume)
            return
        replied(reply)

    resume(None)


class _YieldingClient(KubeClient):
    def __init__(self) -> None:
        """It has no server, and so no kubeconfig."""

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Query | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        seconds: float = 0,
    ) -> Object:
        return await _answer_to(parse(method, path, body, query or {}))


@types.coroutine
def _answer_to(call: Call) -> Generator[Call, Object, Object]:
    return (yield call)
