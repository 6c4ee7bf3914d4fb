"""`multikueue cluster check`"""

import asyncio
from collections.abc import Sequence
from itertools import count, groupby

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.fleet.capacity import cluster_in, read_top
from multikueue.cli.client.progress import progress
from multikueue.cli.client.reports import read_report
from multikueue.cli.formats import Format
from multikueue.cli.text import counted
from multikueue.dispatch.onboarding.reports import Check
from multikueue.model.errors import Problem

_CHECKS_AT_ONCE = 8  # the hub takes them in turn, and the last of a whole fleet's would time out


async def read_check(hub: Hub, name: str) -> Check:
    return await read_report(hub, "check", Check, cluster=name)


async def check(hub: Hub, names: Sequence[str], output: Format) -> bool:
    top = await read_top(hub)
    clusters = [cluster_in(top, name) for name in names] or top.clusters
    if not clusters:
        raise Problem("the hub has no workers; add one with `multikueue cluster add`")
    slots, done = asyncio.Semaphore(_CHECKS_AT_ONCE), count(1)

    async def check_one(name: str) -> Check:
        async with slots:
            report = await read_check(hub, name)
        measure(next(done), len(clusters))
        return report

    with progress("Checking") as measure:
        reports = await asyncio.gather(*(check_one(cluster.name) for cluster in clusters))
    if output is Format.JSON:
        terminal.show_json(reports)
    else:
        for report in reports:
            show_findings(report)
    return not any(report.findings for report in reports)


def reach_of(report: Check) -> str:
    return f"namespaces {', '.join(report.namespaces)}" if report.namespaces else "all namespaces"


def show_findings(report: Check) -> None:
    faults = counted(len(report.findings), "problem"), "red"
    about = f" (as {report.user}, in {reach_of(report)})" if report.user else ""
    verdict = faults if report.findings else terminal.state("Ready")
    lines = [terminal.line(f"{report.cluster}: ", verdict, about)]
    for fix, findings in groupby(report.findings, lambda finding: finding.fix):
        lines += [terminal.line(f"  {each.about}: {each.fault}") for each in findings]
        lines.append(terminal.line(("    Fix: ", "bold"), fix))
    terminal.show(lines)
