"""A pod set's `topologyAssignment`: how many of its pods go to each domain."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

from multikueue.model.labels import HOSTNAME
from multikueue.model.objects import Object

Domain = tuple[str, ...]
"""The values of some levels' labels, the widest first."""

_DOMAINS_PER_SLICE = 100_000


class Site(NamedTuple):
    levels: tuple[str, ...]
    """The host name alone, if that is a topology's lowest level, and otherwise all of them."""
    pods: tuple[tuple[Domain, int], ...]
    """In the order of the ranks."""

    @property
    def size(self) -> int:
        return sum(count for _, count in self.pods)

    @property
    def hosts(self) -> list[str]:
        """Empty unless its domains are single nodes."""
        return [domain[-1] for domain, _ in self.pods] if self.levels[-1] == HOSTNAME else []


def encode_site(site: Site) -> Object:
    starts = range(0, len(site.pods), _DOMAINS_PER_SLICE)
    slices = [_encode_slice(site.pods[start : start + _DOMAINS_PER_SLICE]) for start in starts]
    return {"levels": list(site.levels), "slices": slices}


def sites_of(admission: Object) -> dict[str, Site]:
    """By pod set, for those that have one."""
    return {
        part.get("name", "main"): Site(tuple(found["levels"]), tuple(_domains(found)))
        for part in admission.get("podSetAssignments") or ()
        if (found := part.get("topologyAssignment"))
    }


def is_unplaced(admission: Object) -> bool:
    """Whether some pod set is to be placed once its nodes have been provisioned."""
    parts = admission.get("podSetAssignments") or ()
    return any(part.get("delayedTopologyRequest") == "Pending" for part in parts)


def _encode_slice(pods: Sequence[tuple[Domain, int]]) -> Object:
    domains, counts = zip(*pods, strict=True)
    alike = len(set(counts)) == 1
    return {
        "domainCount": len(pods),
        "valuesPerLevel": [_encode_values(values) for values in zip(*domains, strict=True)],
        "podCounts": {"universal": counts[0]} if alike else {"individual": list(counts)},
    }


def _encode_values(values: Sequence[str]) -> Object:
    if len(set(values)) == 1:
        return {"universal": values[0]}
    prefix = _shared_start(values)
    rests = [value.removeprefix(prefix) for value in values]
    suffix = _shared_start([rest[::-1] for rest in rests])[::-1]
    parts = {"prefix": prefix, "suffix": suffix, "roots": [r.removesuffix(suffix) for r in rests]}
    return {"individual": {name: part for name, part in parts.items() if part}}


def _shared_start(texts: Sequence[str]) -> str:
    first, last = min(texts), max(texts)
    return next((first[:i] for i, letter in enumerate(first) if letter != last[i]), first)


def _domains(assignment: Object) -> Iterator[tuple[Domain, int]]:
    """No schema can make a slice's lists agree in length, so the shortest of them counts."""
    for part in assignment["slices"]:
        size, counts = min(part["domainCount"], _DOMAINS_PER_SLICE), part["podCounts"]
        columns = [_values(level, size) for level in part["valuesPerLevel"]]
        each = counts.get("individual") or repeat(counts.get("universal", 0))
        if len(columns) == len(assignment["levels"]):
            yield from zip(zip(*columns, strict=False), each, strict=False)


def _values(level: Object, size: int) -> Iterable[str]:
    if (spelled := level.get("individual")) is None:
        return repeat(level.get("universal", ""), size)
    prefix, suffix = spelled.get("prefix", ""), spelled.get("suffix", "")
    return (f"{prefix}{root}{suffix}" for root in spelled["roots"])
