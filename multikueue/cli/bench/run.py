"""One run: connect or start a sandbox, drive the load, report, and delete the jobs."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec

from multikueue.cli.bench.load import Driver, Load
from multikueue.cli.bench.report import Report
from multikueue.cli.client import terminal
from multikueue.cli.client.connection import check_name, connected, is_hub, of_user
from multikueue.cli.client.console import PipeConsole
from multikueue.cli.client.progress import progress_bar
from multikueue.cli.formats import Format
from multikueue.cli.running import run_to_exit
from multikueue.cli.text import counted
from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.dispatch.reports.latency import Latency, StageLatency
from multikueue.kube.client import KubeClient
from multikueue.model.errors import ApiError, Problem


def run_bench(
    load: Load, kubeconfig: str | None, context: str | None, namespace: str | None, output: Format
) -> None:
    async def main() -> bool:
        async with _server(kubeconfig, context) as client:
            return await _measure(client, namespace or client.kubeconfig.namespace, load, output)

    if namespace:
        check_name(namespace, "namespace")
    run_to_exit(main)


@asynccontextmanager
async def _server(kubeconfig: str | None, context: str | None) -> AsyncIterator[KubeClient]:
    """Never the current context by itself, which may be anyone's production."""
    if kubeconfig or context:
        async with connected(of_user(kubeconfig, context)) as client:
            yield client
    else:
        from multikueue.sandbox.foreground import sandbox

        async with sandbox(None, PipeConsole(highlight=False, stderr=True)) as fleet:
            yield fleet.hub.client


async def _measure(client: KubeClient, namespace: str, load: Load, output: Format) -> bool:
    on_hub = await is_hub(client)
    with progress_bar("Running", load.jobs) as advance:
        driver = Driver(client, namespace, load, advance)
        try:
            await driver.run()
            stages = await _stages(client, driver) if on_hub else ()
        finally:
            await _clean_up(driver)
    report = Report.of(driver.timings.values(), stages)
    if output is Format.JSON:
        terminal.show_json(report)
    else:
        terminal.show(report.lines())
    if stuck := report.jobs - report.completed - report.failed:
        advice = "check the namespace and --queue, or raise --timeout"
        terminal.complain(f"{counted(stuck, 'job')} did not finish; {advice}")
    return report.completed == report.jobs


async def _stages(client: KubeClient, driver: Driver) -> tuple[StageLatency, ...]:
    seconds = math.ceil(time.monotonic() - min(t.sent for t in driver.timings.values()))
    query = {"since": f"{seconds}s", "namespace": driver.namespace, "prefix": driver.prefix}
    found = await client.get(FLEET.path("", FLEET_NAME, "latency"), query)
    return msgspec.convert(found, Latency).stages


async def _clean_up(driver: Driver) -> None:
    try:
        if driver.timings:
            await driver.clean_up()
    except Problem as problem:
        is_refused = isinstance(problem, ApiError) and problem.code == 403
        if is_refused and not any(timing.accepted for timing in driver.timings.values()):
            return  # so were the jobs
        command = f"kubectl delete jobs -n {driver.namespace} -l {driver.selector}"
        terminal.complain(f"{problem}; to remove the jobs, run `{command}`")
