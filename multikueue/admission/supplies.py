"""What a workload that cannot go is waiting for."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from multikueue.admission.queues import Queue
from multikueue.admission.tree import Node, Pair, Usage


class Supply(Protocol):
    def rooms(self) -> Sequence[int]:
        """What is free of it now, in the pieces of which a workload must fit into one."""


class Lack(NamedTuple):
    supply: Supply
    least: int
    """The room with which it is worth trying again."""
    amount: int
    """What it would take."""
    usage: Usage
    """What its queue would be charged, which sets its turn among other queues."""


class Headroom(NamedTuple):
    """What is left below a node's borrowing limit, or of a root's quota."""

    node: Node
    pair: Pair

    def rooms(self) -> Sequence[int]:
        account = self.node.account(self.pair)
        limit = account.borrowing_limit if account.parent else 0
        return [max(0, account.subtree + (limit or 0) - account.used)]


def headroom_for(queue: Queue, pair: Pair, amount: int) -> tuple[Headroom, int] | None:
    """What keeps the queue from having that much, and the room that it needs there.

    None if a cohort on the way keeps quota to itself, since that is freed without a sign there.
    """
    account = queue.account(pair)
    if any(node.account(pair).private for node in queue.path() if node is not queue):
        return None
    binding = account.binding(idle=False)
    own = 0 if binding is account else account.private_free()
    return Headroom(binding.node, pair), amount - own
