"""What to leave out where the nodes have more than Kueue's schema lets one object say."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

from multikueue.admission.nodes import Node
from multikueue.admission.quota.tree import Pair
from multikueue.agent.core.generated.objects import QUEUE_NAME
from multikueue.agent.core.generated.sorting import Notice, listed, notice
from multikueue.model.hardware.accelerators import is_accelerator
from multikueue.model.hardware.node_labels import lasting_taints
from multikueue.model.kueue.queues import MOST_IN_A_GROUP
from multikueue.model.kueue.quota_rules import MOST_PAIRS_IN_A_GROUP
from multikueue.model.kueue.setup import MOST_TOLERATIONS

_BASIC = ("cpu", "memory", "ephemeral-storage")


def tolerable(nodes: Sequence[Node]) -> tuple[list[Node], list[Notice]]:
    """Those of one kind whose taints one flavor can tolerate. The commonest taints go first."""
    by_taints = defaultdict[tuple[str, ...], list[Node]](list)
    for node in nodes:
        by_taints[tuple(sorted(lasting_taints(node.taints)))].append(node)
    keys, kept, left = set[str](), list[Node](), list[str]()
    for taints, alike in sorted(by_taints.items(), key=lambda each: (-len(each[1]), each[0])):
        if len(keys.union(taints)) <= MOST_TOLERATIONS:
            keys.update(taints)
            kept += alike
        else:
            left += (node.name for node in alike)
    fault = f"are not counted, since their flavor can tolerate only {MOST_TOLERATIONS} taints"
    return kept, [notice(sorted(left), fault)] if left else []


def in_one_group(amounts: Mapping[Pair, int], covered: Container[str]) -> dict[Pair, int]:
    """The first flavors, and the resources that matter most. `covered` are the queue's now."""
    flavors = {*list(dict.fromkeys(flavor for flavor, _ in amounts))[:MOST_IN_A_GROUP]}
    totals = Counter[str]()
    for (flavor, resource), amount in amounts.items():
        if flavor in flavors:
            totals[resource] += amount

    def worth(name: str) -> tuple[bool, ...]:
        return name in _BASIC, totals[name] > 0, is_accelerator(name), name in covered

    most = min(MOST_IN_A_GROUP, MOST_PAIRS_IN_A_GROUP // max(1, len(flavors)))
    resources = {*sorted(sorted(totals), key=worth, reverse=True)[:most]}
    return {(f, r): amount for (f, r), amount in amounts.items() if f in flavors and r in resources}


def omissions(left: Sequence[Pair], members: Mapping[str, Sequence[Node]]) -> Iterator[Notice]:
    """Of the quotas that `in_one_group` has left out."""
    lacking = {
        (node.name, resource)
        for flavor, resource in left
        for node in members.get(flavor, ())
        if node.allocatable.get(resource)
    }
    if lacking:
        nodes, resources = (sorted(set(names)) for names in zip(*lacking, strict=True))
        limit = f"{MOST_IN_A_GROUP} flavors, as many resources, and {MOST_PAIRS_IN_A_GROUP} quotas"
        why = f"ClusterQueue {QUEUE_NAME} can have only {limit}"
        yield notice(nodes, f"get no quota for their {listed(resources)}, since {why}")
