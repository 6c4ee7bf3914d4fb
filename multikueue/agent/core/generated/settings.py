"""The agent's `generate` section."""

from typing import Annotated

from msgspec import Meta

from multikueue.model.decoding import Section
from multikueue.model.durations import Duration
from multikueue.model.labels import HOSTNAME
from multikueue.model.selectors import is_qualified_name


class Generate(Section, frozen=True):
    queue: bool = False
    """Whether to keep a ClusterQueue whose quota follows the nodes."""
    grace: Duration = Duration(5 * 60)
    """How long capacity must be missing before quota falls, or its flavor goes."""
    tolerate: tuple[str, ...] = ()
    """The keys of more taints that only mark a kind of hardware."""
    topology_levels: Annotated[tuple[str, ...], Meta(max_length=16)] = ()
    topology_aware: bool = False
    """Whether the flavors name the Topology."""

    def __post_init__(self) -> None:
        levels = self.topology_levels
        for field, keys in (("tolerate", self.tolerate), ("topologyLevels", levels)):
            if bad := [key for key in keys if not is_qualified_name(key)]:
                raise ValueError(f"{field}: {bad[0][:100]!r} is not a valid key")
        if len(set(levels)) < len(levels) or HOSTNAME in levels[:-1]:
            raise ValueError(f"topologyLevels must all differ, and only the last can be {HOSTNAME}")
