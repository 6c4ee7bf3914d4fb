"""The objects that a job's pods name, and that must be in their namespace for them to start."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from multikueue.model.objects import Object
from multikueue.model.paths import Fields, find, find_all
from multikueue.model.resources import CLAIM, CONFIG_MAP, SECRET, SERVICE_ACCOUNT, Resource

_IN_EVERY_NAMESPACE = {(SERVICE_ACCOUNT, "default"), (CONFIG_MAP, "kube-root-ca.crt")}
_DRIVERS = ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")

# By a list in a pod or a container: where, in each of its members, a name may stand.
_Places = dict[str, list[tuple[Resource, Fields, str]]]
_IN_POD: _Places = {
    "volumes": [
        (CONFIG_MAP, ("configMap",), "name"),
        (CONFIG_MAP, ("projected", "sources", "*", "configMap"), "name"),
        (CLAIM, ("persistentVolumeClaim",), "claimName"),
        (SECRET, ("secret",), "secretName"),
        (SECRET, ("projected", "sources", "*", "secret"), "name"),
        (SECRET, ("csi", "nodePublishSecretRef"), "name"),
        (SECRET, ("azureFile",), "secretName"),
        *((SECRET, (driver, "secretRef"), "name") for driver in _DRIVERS),
    ],
    "imagePullSecrets": [(SECRET, (), "name")],
}
_IN_CONTAINER: _Places = {
    "env": [
        (CONFIG_MAP, ("valueFrom", "configMapKeyRef"), "name"),
        (SECRET, ("valueFrom", "secretKeyRef"), "name"),
    ],
    "envFrom": [(CONFIG_MAP, ("configMapRef",), "name"), (SECRET, ("secretRef",), "name")],
}


class Reference(NamedTuple):
    resource: Resource
    name: str
    optional: bool = False


def references_in(
    templates: Iterable[Object], own_claims: Sequence[str] = ()
) -> tuple[Reference, ...]:
    """Each once, in a fixed order. What is malformed is left for the worker to refuse.

    `own_claims` are a StatefulSet's claim templates, which replace the volumes of their names.
    """
    optional: dict[tuple[Resource, str], bool] = {}
    for template in templates:
        pod = template["spec"]
        if own_claims:
            volumes = find_all(pod, ("volumes", "*"))
            pod = pod | {"volumes": [v for v in volumes if find(v, ("name",)) not in own_claims]}
        for resource, name, may_lack in _named_by(pod):
            if isinstance(name, str) and name and (resource, name) not in _IN_EVERY_NAMESPACE:
                optional[resource, name] = may_lack and optional.get((resource, name), True)
    found = (Reference(*key, may_lack) for key, may_lack in optional.items())
    return tuple(sorted(found, key=lambda each: (each.resource.kind, each.name)))


def contents_of(config_map: Object) -> Object:
    """All of it that a pod can see."""
    return {field: config_map[field] for field in ("data", "binaryData") if config_map.get(field)}


def digest_of(config_map: Object) -> str:
    return hashlib.sha256(msgspec.json.encode(contents_of(config_map), order="sorted")).hexdigest()


def _named_by(pod: Object) -> Iterator[tuple[Resource, object, bool]]:
    yield SERVICE_ACCOUNT, pod.get("serviceAccountName") or pod.get("serviceAccount"), False
    yield from _named_at(_IN_POD, pod)
    for container in (*(pod.get("initContainers") or ()), *pod["containers"]):
        yield from _named_at(_IN_CONTAINER, container)


def _named_at(places: _Places, owner: Object) -> Iterator[tuple[Resource, object, bool]]:
    for members, its_places in places.items():
        for resource, path, field in its_places if owner.get(members) else ():
            for source in find_all(owner, (members, "*", *path)):
                yield resource, find(source, (field,)), find(source, ("optional",)) is True
