"""What one worker's configuration offers to any job."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from multikueue.dispatch.placement import flavors
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.hardware.accelerators import wants_accelerator


class Stock:
    """Good until that configuration changes."""

    def __init__(self, world: World, mirror: Mirror) -> None:
        self.mirror = mirror
        self.hardware = {
            name: flavors.hardware_of(flavor, mirror.settings, world.policy)
            for name, flavor in mirror.graph.catalog.flavors.items()
        }
        quotas = (each for queue in mirror.graph.queues.values() for each in queue.quotas.items())
        self.owned = {pair for pair, quota in quotas if quota.nominal}
        """In all other pairs, every queue has to borrow."""
        self._world = world
        self._counterparts: dict[object, list[str]] = {}
        self._revision = world.graph.revision

    @cached_property
    def largest(self) -> Counter[str]:
        """Of each resource, the most that one job could have in one flavor."""
        most = Counter[str]()
        for queue in self.mirror.graph.queues.values():
            for pair in queue.quotas:
                most[pair[1]] = max(most[pair[1]], queue.account(pair).potential())
        return most

    def counterparts(
        self, group: tuple[str, ...], flavor: str, amounts: Mapping[str, int]
    ) -> list[str]:
        """The global flavors of that group to which these amounts of its own may be charged."""
        graph, key = self._world.graph, (group, flavor, wants_accelerator(amounts))
        if self._revision != graph.revision:
            self._revision, self._counterparts = graph.revision, {}
        if key not in self._counterparts:
            ours, theirs = [graph.catalog.flavors[name] for name in group], self.hardware[flavor]
            self._counterparts[key] = flavors.counterparts(
                ours, theirs, amounts, self._world.policy
            )
        return self._counterparts[key]
