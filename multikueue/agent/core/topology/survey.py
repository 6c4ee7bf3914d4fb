"""What a Workload's sites come to. They are long, and outlast the changes of all its pods."""

from collections.abc import Callable, Mapping

from multikueue.admission.nodes import Node
from multikueue.admission.workloads import footprint_in
from multikueue.agent.core.topology.health import may_fail
from multikueue.model.kueue.topology_assignments import sites_of
from multikueue.model.objects import Object
from multikueue.model.selectors import Toleration


class Survey:
    def __init__(self, admission: Object) -> None:
        self.admission = admission
        self.footprint = footprint_in(admission)
        self._sizes: dict[str, int] = {}
        self._samples: dict[str, list[Node | None]] | None = None
        """By pod set: one host of each state that its hosts are in."""

    def hosts_changed(self) -> None:
        self._samples = None

    def is_sound(
        self,
        counts: Mapping[str, int],
        hosts: Mapping[str, Node],
        tolerations_of: Callable[[str], tuple[Toleration, ...]],
    ) -> bool:
        """Whether every pod has a place on a good host, whatever the pods are doing."""
        if self._samples is None:
            sites = sites_of(self.admission)
            self._sizes = {name: site.size for name, site in sites.items()}
            self._samples = {name: _samples(site.hosts, hosts) for name, site in sites.items()}
        return all(size >= counts.get(name, 0) for name, size in self._sizes.items()) and not any(
            may_fail(node, name, tolerations_of)
            for name, nodes in self._samples.items()
            for node in nodes
        )


def _samples(names: list[str], hosts: Mapping[str, Node]) -> list[Node | None]:
    nodes = map(hosts.get, names)
    return list({node and (node.is_ready, node.taints): node for node in nodes}.values())
