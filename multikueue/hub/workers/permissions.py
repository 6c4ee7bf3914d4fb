"""Asks a worker which of the rights that the hub needs it withholds.

One request lists the hub's rules in a namespace, and Kubernetes promises that what is listed is
allowed. The list may be incomplete, as behind a cloud's own authorizer, so each right that it lacks
is asked for by itself.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from multikueue.kube.client import KubeClient
from multikueue.model.access.worker_role import Rule
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object, dig

_REVIEWS_AT_ONCE = 16
_CAN_I = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_WHAT_CAN_I = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
_NO_NAMESPACE = "no.namespace"  # none can have a dot, so only the cluster's own bindings count

T = TypeVar("T")
U = TypeVar("U")


class Need(NamedTuple):
    rule: Rule
    namespace: str
    """The empty one stands for all."""
    verb: str

    def is_granted_by(self, listed: Object) -> bool:
        def has(field: str, value: str) -> bool:
            return value in (values := listed.get(field) or ()) or "*" in values

        rule, names = self.rule, listed.get("resourceNames")
        return (
            has("resources", rule.target)
            and has("apiGroups", rule.resource.group)
            and has("verbs", self.verb)
            and (not names or rule.name in names)
        )


async def denials(client: KubeClient, needs: Sequence[Need]) -> list[str]:
    """In words, with the verbs of one rule in one namespace together."""
    listed = await _ask_each(partial(_rules_in, client), {need.namespace for need in needs})
    unsure = [need for need in needs if not any(map(need.is_granted_by, listed[need.namespace]))]
    verbs = defaultdict[str, list[str]](list)
    for need, is_allowed in (await _ask_each(partial(_allows, client), unsure)).items():
        if not is_allowed:
            verbs[_in_words(need)].append(need.verb)
    return [f"the hub cannot {', '.join(each)} {what}" for what, each in verbs.items()]


async def _ask_each(ask: Callable[[T], Awaitable[U]], questions: Iterable[T]) -> dict[T, U]:
    slots = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    async def in_turn(question: T) -> U:
        async with slots:
            return await ask(question)

    try:
        async with asyncio.TaskGroup() as tasks:
            answers = {each: tasks.create_task(in_turn(each)) for each in questions}
    except* Problem as problems:
        raise problems.exceptions[0] from None
    return {question: answer.result() for question, answer in answers.items()}


async def _rules_in(client: KubeClient, namespace: str) -> list[Object]:
    review = None
    with suppress(ApiError):  # each right is then asked for
        spec = {"namespace": namespace or _NO_NAMESPACE}
        review = await client.create(_WHAT_CAN_I, {"spec": spec})
    return dig(review, "status", "resourceRules") or []


async def _allows(client: KubeClient, need: Need) -> bool:
    asked = {
        "group": need.rule.resource.group,
        "resource": need.rule.resource.plural,
        "subresource": need.rule.subresource,
        "name": need.rule.name,
        "namespace": need.namespace,
        "verb": need.verb,
    }
    review = await client.create(_CAN_I, {"spec": {"resourceAttributes": asked}})
    return bool(dig(review, "status", "allowed"))


def _in_words(need: Need) -> str:
    rule, namespace, _ = need
    what = "/".join(filter(None, (rule.resource.name, rule.name, rule.subresource)))
    if not rule.resource.namespaced:
        return what
    return f"{what} in namespace {namespace}" if namespace else f"{what} in all namespaces"
