"""Why pods find no domain."""

from multikueue.admission.reasons import Reason, name_flavor
from multikueue.admission.topology.vacancy import Vacancy
from multikueue.model.kueue.topology_requests import Locality
from multikueue.model.pods.pod_sets import PodSet

HAS_THE_QUOTA = "has the quota, but"
_NODES_NAMED = 3


class NoDomain(Reason, frozen=True):
    pod_set: str
    flavor: str
    topology: str
    locality: Locality
    count: int
    most: int
    """-1 if there is no room for the pod set's leader."""
    left_out: str
    has_quota: bool

    def __str__(self) -> str:
        how = "".join(f" in slices of {n} to a {level}" for level, n in self.locality.layers[:1])
        if self.locality.mode == "required":
            how += f" within one {self.locality.level}"
        room = f"room for {self.most} of {self.count} pods{how}"
        if self.most < 0:
            room = "no room for its leader"
        lead = f" {HAS_THE_QUOTA}" if self.has_quota else ":"
        flavor = name_flavor(self.pod_set, self.flavor)
        return f"{flavor}{lead} Topology {self.topology} has {room}{self.left_out}"


def left_out(vacancy: Vacancy, pod_set: PodSet) -> str:
    """The flavor's nodes that count for nothing, as a remark in brackets."""
    layout = vacancy.layout
    nodes = {why: list(names) for why, names in layout.left_out.items()}
    for leaf, why in vacancy.closed[pod_set].items():
        nodes.setdefault(why, []).append(layout.members[leaf][0].name)
    if not (nodes or layout.paths):
        wanted = ", ".join(f"{key}={value}" for key, value in layout.flavor.labels.items())
        return f" (no node has the flavor's labels {wanted})"
    parts = [f"{_some(names)} with {why}" for why, names in sorted(nodes.items())]
    return f" (not counting {', and '.join(parts)})" if parts else ""


def _some(names: list[str]) -> str:
    named, more = ", ".join(sorted(names)[:_NODES_NAMED]), len(names) - _NODES_NAMED
    if more > 0:
        return f"nodes {named} and {more} more"
    return f"node{'s' * (len(names) > 1)} {named}"
