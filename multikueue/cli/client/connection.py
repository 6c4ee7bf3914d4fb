"""Runs a command against the hub, and turns the ways in which that ends into an exit status."""

import os
import reprlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from click.exceptions import Exit

from multikueue.cli.client import terminal
from multikueue.cli.client.loop import run_until_ctrl_c
from multikueue.dispatch.reports.job_reports import JOB_REPORTS
from multikueue.kube.access.kubeconfig import Kubeconfig, from_file
from multikueue.kube.client import KubeClient, Unreachable, pooled
from multikueue.kube.transports.interface import Route, Transport
from multikueue.model.errors import ApiError, Problem
from multikueue.model.names import is_dns_subdomain

_WAY_IN = "give a kubeconfig for the hub in KUBECONFIG or --kubeconfig, or pick its --context"


@dataclass(frozen=True)
class Hub:
    client: KubeClient
    asked_namespace: str | None

    @property
    def namespace(self) -> str:
        return self.asked_namespace or self.client.kubeconfig.namespace

    async def expect_many_requests(self) -> None:
        """Or streams that last. The pooled transport is slower to load, and then costs less."""
        await self.client.change_to(pooled)


Command = Callable[[Hub], Awaitable[bool]]
"""Returns whether all went well, having said what did not."""


def run(
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    work: Command,
    transport: Callable[[Route], Transport] = pooled,
) -> None:
    async def connected() -> bool:
        async with connected_as_user(kubeconfig, context, transport) as client:
            await _check_is_hub(client)
            return await work(Hub(client, namespace))

    if namespace:
        check_name(namespace, "namespace")
    terminal.show_warnings()
    if not run_until_ctrl_c(connected()):
        raise Exit(1)


@asynccontextmanager
async def connected_as_user(
    kubeconfig: str | None, context: str | None, transport: Callable[[Route], Transport] = pooled
) -> AsyncIterator[KubeClient]:
    async with AsyncExitStack() as stack:
        try:
            client = KubeClient(of_user(kubeconfig, context), transport)
            await stack.enter_async_context(client)
        except Problem as problem:
            has_advice = "; " in str(problem)
            raise problem if has_advice else Problem(f"{problem}; {_WAY_IN}") from None
        yield client


def of_user(kubeconfig: str | None, context: str | None) -> Kubeconfig:
    return from_file(kubeconfig, context, on_terminal=os.isatty(0))  # which a plugin inherits


async def is_hub(client: KubeClient) -> bool:
    return await client.find(f"/apis/{JOB_REPORTS.api_version}") is not None


def check_name(name: str, what: str) -> str:
    """An empty name, or one of dots, would make a URL of something else."""
    if not is_dns_subdomain(name):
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
