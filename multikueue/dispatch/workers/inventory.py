"""Which ConfigMaps, claims, accounts and Secrets one worker has. It holds none of their data."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from multikueue.model import labels
from multikueue.model.objects import Key, Object, is_terminating, labels_of
from multikueue.model.pods.references import Reference
from multikueue.model.resources import CLAIM, CONFIG_MAP, SECRET, SERVICE_ACCOUNT, Resource
from multikueue.model.text import clipped

LISTED = (CONFIG_MAP, CLAIM, SERVICE_ACCOUNT, SECRET)

_ANSWERS_REMEMBERED = 100_000


class Held(NamedTuple):
    """A ConfigMap on the worker, as its watch last showed it."""

    uid: str
    version: str
    hub_id: str | None
    """Of the hub that put it there. None for the worker's own."""


class _Fault(NamedTuple):
    message: str
    is_absence: bool = False


class Inventory:
    def __init__(self, hub_id: str, originals: Mapping[Key, str]) -> None:
        """`originals` has the digests of the hub's own ConfigMaps, and is kept up to date."""
        self.shown: set[tuple[Resource, str]] = set()
        """What the hub may list, in which namespace or with "" in all. The rest goes unchecked."""
        self.config_maps: dict[Key, Held] = {}
        self.digests: dict[Key, tuple[str, str]] = {}
        """Of those that the hub has read or written, each after the version that it is of."""
        self._hub_id = hub_id
        self._originals = originals
        self._others: set[tuple[Resource, Key]] = set()
        self._answers: dict[tuple[Resource, Key], _Fault | None] = {}

    def apply(self, resource: Resource, key: Key, obj: Object | None) -> None:
        if resource is CONFIG_MAP and obj:
            meta, hub_id = obj["metadata"], labels_of(obj).get(labels.HUB_ID)
            self.config_maps[key] = Held(meta["uid"], meta["resourceVersion"], hub_id)
        elif resource is CONFIG_MAP:
            self.config_maps.pop(key, None)
            self.digests.pop(key, None)
        elif obj and not is_terminating(obj):  # no new pod gets such a claim
            self._others.add((resource, key))
        else:
            self._others.discard((resource, key))

    def shows(self, resource: Resource, namespace: str) -> bool:
        return (resource, "") in self.shown or (resource, namespace) in self.shown

    def is_ours(self, key: Key) -> bool:
        return key in self.config_maps and self.config_maps[key].hub_id == self._hub_id

    def digest_of(self, key: Key) -> str | None:
        """None unless the hub knows what is in that ConfigMap now."""
        held, (version, digest) = self.config_maps.get(key), self.digests.get(key, (None, None))
        return digest if held and held.version == version else None

    def why_not(self, namespace: str, references: Iterable[Reference]) -> list[str]:
        reasons = []
        for resource, name, optional in references:
            about = resource, (namespace, name)
            fault = self._answers[about] = self._fault(*about)
            if fault and not (optional and fault.is_absence):
                reasons.append(clipped(fault.message))
        return reasons

    def outdates_answers(self, resource: Resource, key: Key) -> bool:
        """After a change to that object, here or at the hub. If so, ask `why_not` afresh.

        So the many objects that no job has asked about wake no job.
        """
        about = resource, key
        differs = about in self._answers and self._answers[about] != self._fault(*about)
        if outdates := differs or len(self._answers) > _ANSWERS_REMEMBERED:
            self._answers.clear()
        return outdates

    def _fault(self, resource: Resource, key: Key) -> _Fault | None:
        if resource is CONFIG_MAP:
            return self._fault_of_config_map(key)
        if (resource, key) in self._others or not self.shows(resource, key[0]):
            return None
        return _Fault(f"it has no {resource.kind} named {key[1]}", is_absence=True)

    def _fault_of_config_map(self, key: Key) -> _Fault | None:
        held, wanted, it = (
            self.config_maps.get(key),
            self._originals.get(key),
            f"ConfigMap {key[1]}",
        )
        if not self.shows(CONFIG_MAP, key[0]):
            fix = "an admin's `multikueue cluster check` has the fix"
            return _Fault(f"it does not let the hub bring {it}; {fix}") if wanted else None
        if held is None:
            return None if wanted else _Fault(f"neither it nor the hub has a {it}", is_absence=True)
        if self.is_ours(key):
            return None if wanted else _Fault(f"{it} was deleted on the hub; apply it again")
        if held.hub_id:
            return _Fault(f"its {it} is another hub's")
        if wanted is None or (found := self.digest_of(key)) == wanted:
            return None
        if found is None:
            return _Fault(f"the hub has yet to compare its own {it} with the one applied here")
        return _Fault(f"its own {it} differs from the hub's; rename one, or delete one")
