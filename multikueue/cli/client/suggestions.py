"""Names for shell completion, which must be quick and must never complain."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from multikueue.cli.client.connection import check_name
from multikueue.cli.client.jobs.choices import means
from multikueue.cli.client.jobs.rows import job_resource
from multikueue.cli.client.loop import run_until_ctrl_c
from multikueue.dispatch.reports.job_reports import JOB_SUMMARY
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient, light
from multikueue.model.errors import Problem
from multikueue.model.objects import Object
from multikueue.model.resources import Resource

_PATIENCE_SECONDS = 2
_MOST = 1000
_HARMLESS = re.compile(r"[\w@./:-]+")  # zsh evaluates what it is given


def suggest(
    options: Mapping[str, Any],
    resource: Resource,
    begun: str,
    name_of: Callable[[Object], str] = lambda item: item["metadata"]["name"],
) -> list[str]:
    """`options` are those typed so far. It gives what it has found when its time is up."""
    found: dict[str, None] = {}

    async def search() -> None:
        kubeconfig = from_file(options.get("kubeconfig"), options.get("context"))
        async with (
            asyncio.timeout(_PATIENCE_SECONDS),
            KubeClient(kubeconfig, light) as client,
        ):
            namespace = options.get("namespace") or kubeconfig.namespace
            path = resource.path(check_name(namespace, "namespace") if resource.namespaced else "")
            async for name in _names(client, path, begun, name_of):
                found[name] = None
                if len(found) == _MOST:
                    return

    with _quietly():
        run_until_ctrl_c(search())
    return list(found)


def suggest_jobs(options: Mapping[str, Any], begun: str) -> list[str]:
    """As NAME, or as KIND/NAME once a kind has been typed."""
    kind, slash, start = begun.rpartition("/")

    def name_of(summary: Object) -> str:
        job = summary["job"]
        resource = job_resource(job["apiVersion"], job["kind"], job["plural"])
        return job["name"] if means(kind.lower(), resource) else ""

    names = suggest(options, JOB_SUMMARY, start, name_of)
    return [each for name in names if _HARMLESS.fullmatch(each := kind + slash + name)]


def suggest_contexts(kubeconfig: str | None, begun: str) -> list[str]:
    with _quietly():
        names = from_file(kubeconfig).contexts()
        return [name for name in names if name.startswith(begun) and _HARMLESS.fullmatch(name)]
    return []


@contextmanager
def _quietly() -> Iterator[None]:
    logging.disable()
    with suppress(Problem, TimeoutError, KeyboardInterrupt):
        yield
    logging.disable(logging.NOTSET)


async def _names(
    client: KubeClient, path: str, begun: str, name_of: Callable[[Object], str]
) -> AsyncIterator[str]:
    async for page in client.pages(path):
        for item in page.get("items") or ():
            name = name_of(item)
            if name[: len(begun)] > begun:  # they come in order
                return
            if name.startswith(begun) and _HARMLESS.fullmatch(name):
                yield name
