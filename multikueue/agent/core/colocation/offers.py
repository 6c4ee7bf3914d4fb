"""Lent capacity in a Node's status, and whether it is the agent that put it there."""

from multikueue.agent.core import requests
from multikueue.agent.core.requests import Request
from multikueue.agent.core.residents import Loan, loan_in
from multikueue.model import labels
from multikueue.model.hardware.colocation import LENT_NAMES
from multikueue.model.objects import Object, annotations_of, dig
from multikueue.model.quantity import to_amount
from multikueue.model.resources import NODE

KOORDINATORS_NOTE = "node.koordinator.sh/originExtendedAllocatable"
"""It stays when Koordinator withdraws its resources, which is no call for the agent to step in."""


def published(node: Object) -> Loan:
    return loan_in(_amounts(node))


def is_foreign(node: Object) -> bool:
    """Each write of the agent's repeats its amounts in an annotation, so another's shows."""
    amounts, notes = _amounts(node), annotations_of(node)
    is_anothers = bool(amounts) and notes.get(labels.COLOCATION_OFFER) != _spelled(amounts)
    return is_anothers or KOORDINATORS_NOTE in notes


def is_own(node: Object) -> bool:
    return labels.COLOCATION_OFFER in annotations_of(node) and not is_foreign(node)


def publish(node: Object, offer: Loan) -> Request | None:
    if is_foreign(node) or published(node) == offer:
        return None
    return requests.patch(NODE, node, patch_for(offer), "status")


def patch_for(offer: Loan) -> Object:
    """Of a node's status."""
    amounts = {LENT_NAMES[pair]: amount for pair, amount in offer.items()}
    change = dict.fromkeys(LENT_NAMES.values()) | {name: str(x) for name, x in amounts.items()}
    return {
        "metadata": {"annotations": {labels.COLOCATION_OFFER: _spelled(amounts) or None}},
        "status": {"capacity": change, "allocatable": change},
    }


def _amounts(node: Object) -> dict[str, int]:
    has = dig(node, "status", "allocatable") or {}
    return {name: to_amount(name, has[name]) for name in LENT_NAMES.values() if name in has}


def _spelled(amounts: dict[str, int]) -> str:
    return ",".join(f"{name.partition('/')[2]}={amounts[name]}" for name in sorted(amounts))
