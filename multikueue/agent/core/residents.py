"""The cluster's live pods, by what they take of a node: reserved, queued or borrowed."""

from collections import Counter
from typing import NamedTuple

from multikueue.agent.core.pods.census import live, requests_of
from multikueue.model import labels
from multikueue.model.hardware.colocation import LENT_NAMES, Tier
from multikueue.model.kinds.builtin.pod_group import is_going
from multikueue.model.objects import Key, Object, annotations_of, created_at, key_of

Loan = dict[tuple[Tier, str], int]
"""Amounts of lent capacity, by tier and by the plain resource's name."""
Reserved = Counter[tuple[str, str]]
"""By node and resource: the requests of the pods that no queue has admitted."""


class Resident(NamedTuple):
    node: str
    """Empty until it is bound."""
    requests: dict[str, int]
    workload: Key | None
    is_leaving: bool
    created_at: float

    @property
    def loan(self) -> Loan:
        return loan_in(self.requests)


def loan_in(amounts: dict[str, int]) -> Loan:
    return {pair: amounts[name] for pair, name in LENT_NAMES.items() if amounts.get(name)}


class Residents:
    def __init__(self) -> None:
        self.pods: dict[Key, Resident] = {}
        self.borrowers: dict[Key, Resident] = {}
        self.reserved = Reserved()

    def follow(self, key: Key, pod: Object | None) -> bool:
        """Returns whether `reserved` has changed."""
        old, pod = self.pods.pop(key, None), live(pod)
        self.borrowers.pop(key, None)
        if new := _read(pod) if pod else None:
            self.pods[key] = new
            if new.loan:
                self.borrowers[key] = new
        before, after = _reservation(old), _reservation(new)
        self.reserved.subtract(before)
        self.reserved.update(after)
        for place in [each for each in before if not self.reserved[each]]:
            del self.reserved[place]
        return before != after


def _read(pod: Object) -> Resident:
    workload = annotations_of(pod).get(labels.WORKLOAD_NAME)
    return Resident(
        pod["spec"].get("nodeName", ""),
        dict(requests_of(pod["spec"])),
        (key_of(pod)[0], workload) if workload else None,
        is_going(pod),
        created_at(pod),
    )


def _reservation(pod: Resident | None) -> dict[tuple[str, str], int]:
    if pod is None or pod.workload or not pod.node:
        return {}
    return {(pod.node, resource): amount for resource, amount in pod.requests.items()}
