"""Runs a command against the hub, and turns the ways in which that ends into an exit status."""

import asyncio
import os
import re
import reprlib
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

import typer

from multikueue.cli.client import terminal
from multikueue.dispatch.reports import JOB_REPORTS
from multikueue.kube.client import KubeClient, Unreachable
from multikueue.kube.kubeconfig import Kubeconfig, from_file
from multikueue.model.errors import ApiError, Problem

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_WAY_IN = "give a kubeconfig for the hub in KUBECONFIG or --kubeconfig, or pick its --context"


@dataclass(frozen=True)
class Hub:
    client: KubeClient
    asked_namespace: str | None

    @property
    def namespace(self) -> str:
        return self.asked_namespace or self.client.kubeconfig.namespace


Command = Callable[[Hub], Awaitable[bool]]
"""Returns whether all went well, having said what did not."""


def run(kubeconfig: str | None, context: str | None, namespace: str | None, work: Command) -> None:
    async def connected() -> bool:
        async with AsyncExitStack() as stack:
            try:
                client = await stack.enter_async_context(KubeClient(of_user(kubeconfig, context)))
            except Problem as problem:
                raise Problem(f"{problem}; {_WAY_IN}") from None
            await _check_is_hub(client)
            return await work(Hub(client, namespace))

    if namespace:
        check_name(namespace, "namespace")
    terminal.show_warnings()
    code = 0
    try:
        code = 0 if asyncio.run(connected()) else 1
    except* BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        code = 128 + signal.SIGPIPE
    raise typer.Exit(code)


def of_user(kubeconfig: str | None, context: str | None) -> Kubeconfig:
    return from_file(kubeconfig, context, on_terminal=os.isatty(0))  # which a plugin inherits


async def is_hub(client: KubeClient) -> bool:
    return await client.find(f"/apis/{JOB_REPORTS.api_version}") is not None


def check_name(name: str, what: str) -> str:
    """An empty name, or one of dots, would make a URL of something else."""
    if not _NAME.fullmatch(name):
        rule = "use lower-case letters, digits and '-'"
        raise Problem(f"{reprlib.repr(name)} cannot be the name of a {what}: {rule}")
    return name


async def _check_is_hub(client: KubeClient) -> None:
    """A forgotten context must not make `submit` or `cancel` act on an ordinary cluster."""
    try:
        found = await is_hub(client)
    except Unreachable as error:
        raise Problem(f"{error}; start the hub, or {_WAY_IN}") from None
    except ApiError as error:
        if error.code == 401:
            raise Problem(
                f"{client.server} refuses these credentials ({error}); {_WAY_IN}"
            ) from None
        raise Problem(f"{client.server}: {error}; try again, or look at the hub's log") from None
    if not found:
        raise Problem(f"{client.server} is not a multikueue hub; {_WAY_IN}")
