"""`multikueue top`"""

import reprlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.reports import read_report
from multikueue.cli.client.terminal import Cell, Columns, Line
from multikueue.cli.formats import Format
from multikueue.cli.text import amount
from multikueue.dispatch.reports.fleet_reports import Capacity, ClusterUse, Top
from multikueue.model.errors import Problem
from multikueue.model.hardware.accelerators import is_accelerator

_HEADINGS = ("CLUSTER", "HEALTH", "JOBS", "FLAVOR", "HARDWARE", "CAPACITY", "USED", "FREE", "")
_FIGURES = {2, 5, 6, 7}
_BAR_WIDTH = 10


async def read_top(hub: Hub) -> Top:
    return await read_report(hub, "top", Top)


def cluster_in(top: Top, name: str) -> ClusterUse:
    clusters = {cluster.name: cluster for cluster in top.clusters}
    if name not in clusters:
        known = ", ".join(clusters) or "none"
        raise Problem(f"no cluster is named {reprlib.repr(name)}; the hub has {known}")
    return clusters[name]


async def show(hub: Hub, everything: bool, output: Format) -> bool:
    top = await read_top(hub)
    if output is Format.JSON:
        terminal.show_json(top)
    elif top.clusters:
        terminal.show(lines_of(top, everything))
    else:
        terminal.note("The hub has no workers; add one with `multikueue cluster add`.")
    return True


def lines_of(top: Top, everything: bool) -> Iterator[Line]:
    rows = [terminal.headings(*_HEADINGS)]
    by_hardware: dict[str, list[Capacity]] = defaultdict(list)
    for cluster in top.clusters:
        accelerators = list(filter(_is_accelerator, cluster.resources))
        shown = cluster.resources if everything or not accelerators else accelerators
        for about, each in zip_longest(
            [[cluster.name, _health(cluster), str(cluster.jobs)]], shown
        ):
            figures = [each.flavor, _hardware(each), *_figures([each])] if each else []
            rows.append([*(about or ("", "", "")), *figures])
        for each in shown:
            by_hardware[_hardware(each)].append(each)
    if len(top.clusters) > 1 and by_hardware:
        rows.append([])
        total: list[Cell] = [("total", "bold"), "", str(sum(c.jobs for c in top.clusters))]
        for about, name in zip_longest([total], sorted(by_hardware)):
            rows.append([*(about or ("", "", "")), "", name, *_figures(by_hardware[name])])
    yield from Columns(right=_FIGURES).lines(rows)
    for cluster in top.clusters:
        if cluster.trouble:
            yield terminal.line((f"! {cluster.name}: {cluster.trouble}", "red"))
    if top.paused:
        advice = "! The fleet is paused; `multikueue cluster resume` lets jobs start"
        yield terminal.line((advice, "yellow"))


def _health(cluster: ClusterUse) -> Cell:
    """With its mode, as kubectl shows a cordoned node."""
    health = "Unavailable" if cluster.trouble else "Ready"
    if cluster.mode == "Open":
        return terminal.state(health)
    return f"{health},{cluster.mode}", "red" if cluster.trouble else "yellow"


def _is_accelerator(each: Capacity) -> bool:
    return is_accelerator(each.resource)


def _hardware(each: Capacity) -> str:
    return each.accelerator if each.accelerator and _is_accelerator(each) else each.resource


def _figures(parts: list[Capacity]) -> list[Cell]:
    capacity, used = sum(p.capacity for p in parts), sum(p.used for p in parts)
    free = sum(p.free for p in parts)
    filled = round(_BAR_WIDTH * min(1, used / capacity)) if capacity else 0
    bar = ("█" * filled).ljust(_BAR_WIDTH, "░"), "green" if free else "yellow"
    return [*(amount(parts[0].resource, value) for value in (capacity, used, free)), bar]
