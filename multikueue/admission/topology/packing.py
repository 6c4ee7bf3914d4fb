"""Chooses the leaves for one pod set, given how many of its pods each could take.

It finds the domains that hold them all, as narrow as the request asks, and then works down.
*Tight* packing uses few domains and leaves large ones whole. An unconstrained request instead
fills the smallest gaps first.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from multikueue.admission.topology.demand import Demand

Shares = dict[int, int]
"""By domain of one level."""

Tree = list[list[range]]
"""As `Layout.children`."""


class Packed(NamedTuple):
    pods: Shares
    leader: int | None = None
    """The domain that has it."""


class Packer:
    def __init__(
        self, tree: Tree, demand: Demand, counts: list[int], led: list[int | None] | None = None
    ) -> None:
        """`led` is for a pod set with a leader, and so no slices: see `Vacancy.counts_beside`."""
        self._tree = tree
        self._demand = demand
        self._tight = demand.mode != "unconstrained"
        self._pods = _pods_by_level(tree, demand, counts)
        self._slices = _slices_by_level(tree, demand, self._pods)
        self._led = None if led is None else _led_by_level(tree, self._pods, led)

    def most(self) -> int:
        """The largest number of pods for which `pack` would find room, or -1 if not the leader."""
        level = self._demand.level if self._demand.mode == "required" else 0
        slices = self._slices[level]
        if self._demand.mode == "required":
            room = self._led[level] if self._led else slices
            best = max((each for each in room if each is not None), default=-1 if self._led else 0)
        elif self._led:
            costs = (
                n - led for n, led in zip(slices, self._led[0], strict=True) if led is not None
            )
            best = sum(slices) - min(costs, default=sum(slices) + 1)
        else:
            best = sum(slices)
        return best * self._demand.sizes[0]

    def pack(self, count: int) -> Packed:
        """For a whole number of slices that is at most `most`."""
        size, slice_level = self._demand.sizes[0], self._demand.slice_level
        level, (shares, leader) = self._choose(count // size)
        for below in range(level + 1, slice_level + 1):
            # The children of all that were chosen compete afresh, for the whole count.
            children = (child for parent in shares for child in self._tree[below - 1][parent])
            shares, leader = self._spread(below, self._in_order(below, children), count // size)
        shares = {domain: slices * size for domain, slices in shares.items()}
        for below in range(slice_level + 1, len(self._demand.sizes)):
            shares = self._within_slices(below, shares)
        return Packed(shares, leader)

    def _choose(self, wanted: int) -> tuple[int, Packed]:
        """One domain that holds everything if there is one, and otherwise several."""
        start = self._demand.level
        for level in range(start, -1, -1) if self._tight else [start]:
            domains = range(len(self._slices[level]))
            if self._led:
                if (one := _smallest(domains, self._led[level], wanted)) is not None:
                    return level, Packed({one: wanted}, one)
            elif max(self._slices[level]) >= wanted:
                order = self._in_order(level, domains)
                one = _smallest(order, self._slices[level], wanted)
                assert one is not None
                return level, Packed({one: wanted})
        order = self._in_order(level, domains)
        led = self._led[level] if self._led else None
        hosts = sorted(domains, key=lambda domain: -(led[domain] or 0)) if led else None
        return level, self._spread(level, order, wanted, hosts)

    def _in_order(self, level: int, domains: Iterable[int]) -> list[int]:
        order = sorted(domains)
        pods, slices = self._pods[level], self._slices[level]
        if slices is not pods:
            order.sort(key=pods.__getitem__)
        order.sort(key=slices.__getitem__, reverse=self._tight)  # which keeps ties in order
        return order

    def _spread(
        self, level: int, order: list[int], wanted: int, hosts: list[int] | None = None
    ) -> Packed:
        """The leader goes to the first of `hosts` that leaves enough room for the rest."""
        room = self._slices[level]
        if self._led is None:
            return Packed(_fill(order, room, wanted, tight=self._tight))
        led, spare = self._led[level], sum(room[domain] for domain in order) - wanted
        host, beside = next(
            (d, n) for d in hosts or order if (n := led[d]) is not None and room[d] - n <= spare
        )
        others = [domain for domain in order if domain != host]
        if beside >= wanted:
            best = _smallest([host, *others], led, wanted)
            assert best is not None
            return Packed({best: wanted}, best)
        return Packed({host: beside} | _fill(others, room, wanted - beside, tight=True), host)

    def _within_slices(self, level: int, parents: Shares) -> Shares:
        """Each parent keeps its pods, and gives them to its smallest children first."""
        size, pods = self._demand.sizes[level], self._pods[level]
        room = [each // size for each in pods]
        shares: Shares = {}
        for parent, count in parents.items():
            order = sorted(self._tree[level - 1][parent], key=pods.__getitem__)
            for child, units in _fill(order, room, count // size, tight=False).items():
                shares[child] = units * size
        return shares


def _fill(order: list[int], room: list[int], wanted: int, *, tight: bool) -> Shares:
    """Whole domains, until the rest fits in the next. If `tight`, a smaller one may get that."""
    shares: Shares = {}
    for position, domain in enumerate(order):
        if room[domain] >= wanted:
            last = _smallest(order[position:], room, wanted) if tight else None
            return shares | {domain if last is None else last: wanted}
        if room[domain]:
            shares[domain] = room[domain]
            wanted -= room[domain]
    raise AssertionError("a parent's room is the sum of its children's")


def _smallest(order: Iterable[int], room: Sequence[int | None], wanted: int) -> int | None:
    """The first of the smallest domains that are large enough."""
    fitting = (domain for domain in order if (n := room[domain]) is not None and n >= wanted)
    return min(fitting, key=lambda domain: room[domain] or 0, default=None)


def _sums(spans: list[range], below: list[int]) -> list[int]:
    return [sum(below[span.start : span.stop]) for span in spans]


def _pods_by_level(tree: Tree, demand: Demand, counts: list[int]) -> list[list[int]]:
    levels = [counts]
    for level in range(len(tree), 0, -1):
        usable, size = levels[0], demand.sizes[level]
        if level > demand.slice_level and size > 1:
            usable = [each - each % size for each in usable]
        levels.insert(0, _sums(tree[level - 1], usable))
    return levels


def _slices_by_level(tree: Tree, demand: Demand, pods: list[list[int]]) -> list[list[int]]:
    """Down to the slices' own level."""
    if (size := demand.sizes[0]) == 1:
        return pods
    levels = [[each // size for each in pods[demand.slice_level]]]
    for spans in reversed(tree[: demand.slice_level]):
        levels.insert(0, _sums(spans, levels[0]))
    return levels


def _led_by_level(
    tree: Tree, pods: list[list[int]], leaves: list[int | None]
) -> list[list[int | None]]:
    """With the leader where it costs the fewest workers."""
    levels = [leaves]
    for level in reversed(range(len(tree))):
        below, led, row = pods[level + 1], levels[0], list[int | None]()
        for total, span in zip(pods[level], tree[level], strict=True):
            costs = [below[child] - n for child in span if (n := led[child]) is not None]
            row.append(total - min(costs) if costs else None)
        levels.insert(0, row)
    return levels
