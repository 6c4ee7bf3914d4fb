"""`multikueue tree`"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.reports import read_report
from multikueue.cli.client.terminal import Cell, Columns, Line
from multikueue.cli.formats import TreeFormat
from multikueue.cli.text import amount, figure
from multikueue.dispatch.reports.fleet_reports import QuotaUse, Tenant, Tree
from multikueue.model.hardware.accelerators import is_accelerator
from multikueue.model.resources import COHORT
from multikueue.model.text import printable

_Shown = list[tuple[Tenant, list[QuotaUse]]]


async def show(hub: Hub, everything: bool, output: TreeFormat) -> bool:
    tree = await read_report(hub, "tree", Tree)
    if output is TreeFormat.JSON:
        terminal.show_json(tree)
    elif output is TreeFormat.DOT:
        terminal.show(map(terminal.line, _dot(_worth_showing(tree, everything))))
    elif tree.tenants:
        terminal.show(_lines(_worth_showing(tree, everything), tree.fair_sharing))
    else:
        terminal.note("The hub has no ClusterQueues; configs/tenants has an example to apply.")
    return True


def _worth_showing(tree: Tree, everything: bool) -> _Shown:
    """The accelerators that each has or uses, or any resource if the fleet has no accelerator."""
    names = {use.resource for tenant in tree.tenants for use in tenant.quotas}
    wanted = {name for name in names if is_accelerator(name)} or names

    def matters(use: QuotaUse) -> bool:
        return everything or (use.resource in wanted and bool(use.quota or use.used))

    return [(tenant, list(filter(matters, tenant.quotas))) for tenant in tree.tenants]


def _lines(shown: _Shown, fair_sharing: bool) -> Iterator[Line]:
    about = terminal.headings("TENANT", "RUNNING", "WAITING", "WEIGHT", "SHARE")
    about = about if fair_sharing else about[:3]
    rows = [about + terminal.headings("FLAVOR", "USED", "QUOTA", "BORROWED", "MOST")]
    guides = _guides([tenant for tenant, _ in shown])
    for (tenant, uses), (branch, below) in zip(shown, guides, strict=True):
        first, later = _about(tenant, branch)[: len(about)], [below] + [""] * (len(about) - 1)
        for start, use in zip_longest([first], uses):
            rows.append([*(start or later), *(_figures(use, uses) if use else ())])
    yield from Columns(right=set(range(len(rows[0]))) - {0, len(about)}).lines(rows)
    for tenant, _ in shown:
        if tenant.trouble:
            yield terminal.line((f"! {tenant.name}: {tenant.trouble}", "red"))


def _guides(tenants: list[Tenant]) -> Iterator[tuple[str, str]]:
    """For each, the lines to draw before its name, and those for the rows under that."""
    last_child = {tenant.parent: tenant for tenant in tenants}
    trunks: defaultdict[str | None, str] = defaultdict(str)
    for tenant in tenants:
        branch = trunk = trunks[tenant.parent]
        if tenant.parent:
            is_last = last_child[tenant.parent] is tenant
            branch, trunk = (
                trunk + ("└─ " if is_last else "├─ "),
                trunk + ("   " if is_last else "│  "),
            )
        is_cohort = tenant.kind == COHORT.kind
        if is_cohort:
            trunks[tenant.name] = trunk
        yield branch, trunk + ("│" if is_cohort and tenant.name in last_child else "")


def _about(tenant: Tenant, branch: str) -> list[Cell]:
    name = branch + tenant.name + ("/" if tenant.kind == COHORT.kind else "")
    waiting = str(tenant.waiting), "yellow" if tenant.waiting else ""
    sharing = (figure(tenant.weight), _share(tenant)) if tenant.parent else ("", "")
    return [name + (" !" if tenant.trouble else ""), str(tenant.running), waiting, *sharing]


def _share(tenant: Tenant) -> str:
    return "inf" if tenant.share is None else f"{tenant.share:.0f}"


def _figures(use: QuotaUse, among: list[QuotaUse]) -> list[Cell]:
    used, quota, borrowed, most = (
        amount(use.resource, value) for value in (use.used, use.quota, use.borrowed, use.most)
    )
    return [_label(use, among), used, quota, (borrowed, "cyan") if use.borrowed else "-", most]


def _label(use: QuotaUse, among: list[QuotaUse]) -> str:
    alone = all(each is use or each.flavor != use.flavor for each in among)
    is_plain = alone and is_accelerator(use.resource)
    return use.flavor if is_plain else f"{use.flavor} {use.resource}"


def _dot(shown: _Shown) -> Iterator[str]:
    yield "digraph cohorts {"
    for tenant, uses in shown:
        rows = [tenant.name, f"{tenant.running} running, {tenant.waiting} waiting"]
        for use in uses:
            used, quota, borrowed = (
                amount(use.resource, value) for value in (use.used, use.quota, use.borrowed)
            )
            lent = f", {borrowed} borrowed" if use.borrowed else ""
            rows.append(f"{_label(use, uses)}: {used} of {quota}{lent}")
        node = _quoted(f"{tenant.kind}/{tenant.name}")
        shape = "folder" if tenant.kind == COHORT.kind else "box"
        colour = ", color=red" if tenant.trouble else ""
        yield f"  {node} [shape={shape}, label={_quoted(*rows)}{colour}];"
        if tenant.parent:
            label = _quoted(f"weight {figure(tenant.weight)}", f"share {_share(tenant)}")
            yield f"  {_quoted(f'{COHORT.kind}/{tenant.parent}')} -> {node} [label={label}];"
    yield "}"


def _quoted(*rows: str) -> str:
    escaped = (printable(row).replace("\\", "\\\\").replace('"', '\\"') for row in rows)
    return '"' + "\\n".join(escaped) + '"'
