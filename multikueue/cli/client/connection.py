"""Runs a command against the hub, and turns the ways in which that ends into an exit status."""

import os
import reprlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import NamedTuple

from click.exceptions import Exit

from multikueue.cli.client import terminal
from multikueue.dispatch.reports.job_reports import JOB_REPORTS
from multikueue.kube.access.kubeconfig import Kubeconfig, from_file
from multikueue.kube.client import KubeClient, Unreachable, pooled
from multikueue.kube.transports.causes import UNTRUSTED
from multikueue.kube.transports.interface import Route, Transport
from multikueue.model.errors import ApiError, Problem
from multikueue.model.names import is_dns_subdomain

_WAY_IN = "give a kubeconfig for the hub in KUBECONFIG or --kubeconfig, or pick its --context"
_WAY_TO_TRUST = "use a kubeconfig that this hub made, and a name that it has in --advertise"


class Hub(NamedTuple):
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
    from multikueue.cli.client.loop import run_until_ctrl_c

    async def checked() -> bool:
        async with connected(of_user(kubeconfig, context), transport) as client:
            await check_is_hub(client)
            return await work(Hub(client, namespace))

    prepare(namespace)
    if not run_until_ctrl_c(checked()):
        raise Exit(1)


def prepare(namespace: str | None) -> None:
    if namespace:
        check_name(namespace, "namespace")
    terminal.show_warnings()


@asynccontextmanager
async def connected(
    kubeconfig: Kubeconfig, transport: Callable[[Route], Transport] = pooled
) -> AsyncIterator[KubeClient]:
    async with AsyncExitStack() as stack:
        try:
            client = await stack.enter_async_context(KubeClient(kubeconfig, transport))
        except Problem as problem:
            has_advice = "; " in str(problem)
            raise problem if has_advice else Problem(f"{problem}; {_WAY_IN}") from None
        yield client


def of_user(kubeconfig: str | None, context: str | None, *, read_once: bool = False) -> Kubeconfig:
    on_terminal = os.isatty(0)  # which a plugin inherits
    return from_file(kubeconfig, context, on_terminal=on_terminal, read_once=read_once)


async def is_hub(client: KubeClient) -> bool:
    """A gateway may answer any path with some JSON."""
    return "resources" in (await client.find(f"/apis/{JOB_REPORTS.api_version}") or ())


def check_name(name: str, what: str) -> str:
    """An empty name, or one of dots, would make a URL of something else."""
    if not is_dns_subdomain(name):
        rule = "use lower-case letters, digits and '-'"
        raise Problem(f"{reprlib.repr(name)} cannot be the name of a {what}: {rule}")
    return name


def not_a_hub(client: KubeClient) -> Problem:
    return Problem(f"{client.server} is not a multikueue hub; {_WAY_IN}")


async def check_is_hub(client: KubeClient) -> None:
    """A forgotten context must not make a command act on an ordinary cluster."""
    try:
        with advising_on_the_way_in(client):
            found = await is_hub(client)
    except ApiError as error:
        raise Problem(f"{client.server}: {error}; try again, or look at the hub's log") from None
    if not found:
        raise not_a_hub(client)


@contextmanager
def advising_on_the_way_in(client: KubeClient) -> Iterator[None]:
    try:
        yield
    except Unreachable as error:
        advice = _WAY_TO_TRUST if UNTRUSTED in str(error) else f"start the hub, or {_WAY_IN}"
        raise Problem(f"{error}; {advice}") from None
    except ApiError as error:
        if error.code != 401:
            raise
        raise Problem(f"{client.server} refuses these credentials ({error}); {_WAY_IN}") from None


def will_pass(problem: Problem) -> bool:
    """Whether it only says that the hub, or a worker behind it, is away."""
    return isinstance(problem, Unreachable) or (
        isinstance(problem, ApiError) and problem.code >= 500
    )
