"""A set-up from a folder of manifests, laid out as `configs/sandbox` is."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from multikueue.admission.quota.graph import CONFIGURATION
from multikueue.agent.settings import Settings as AgentSettings
from multikueue.dispatch.policy import Mode, Policy, mode_of, settings_of
from multikueue.hub.api.views.objects import View
from multikueue.hub.api.views.v1beta1 import V1beta1
from multikueue.hub.settings import HubSettings
from multikueue.kube.files.manifests import SUFFIXES, read_manifests
from multikueue.kube.files.settings_file import read_settings
from multikueue.model import labels, resources
from multikueue.model.conditions import condition
from multikueue.model.decoding import decode, decode_strings
from multikueue.model.errors import FieldError, Problem
from multikueue.model.kueue.schema import TYPES, with_defaults
from multikueue.model.kueue_validation import validate
from multikueue.model.objects import Object, key_of, merge_patch
from multikueue.model.resources import Resource
from multikueue.sim.planner.setup import Objects, Setup, WorkerSetup

T = TypeVar("T")

_SETTINGS, _TEAMS, _LOAD, _NODES = "settings", "teams", "load", "nodes"
_READ = {
    resource.kind: resource
    for resource in (*CONFIGURATION, resources.MULTIKUEUE_CLUSTER, resources.MULTIKUEUE_CONFIG)
}
_ACTIVE = {"conditions": [condition("Active", True, "Active", "", 0)]}
_DEFAULT_NAMESPACE: Objects = {
    (resources.NAMESPACE, ("", "default")): {"metadata": {"name": "default"}}
}

# The hub's own file can be used as it is, away from the folders and kubeconfigs that it names.
_PolicyInHubFile: Any = msgspec.defstruct(
    "Settings",
    [
        (name, dict[str, object], {}) if name == "workers" else (name, object, None)
        for name in HubSettings.__struct_fields__
        if name not in Policy.__struct_fields__
    ],
    bases=(Policy,),
    frozen=True,
)


def read_setup(*layers: Path) -> Setup:
    """Each folder's objects and settings replace those of their names in the folders before it."""
    inside = [path for layer in layers for path in _entries(layer)]
    teams = {layer: _objects(_files(_entries(layer), _TEAMS)) for layer in layers}
    settings, hub = _settings(_PolicyInHubFile, inside), dict(_DEFAULT_NAMESPACE)
    for layer in layers:
        hub |= teams[layer] | _objects(_files(_entries(layer), without=(_SETTINGS, _TEAMS, _LOAD)))
    folders = {path.name: path for path in inside if path.is_dir()}
    workers = [_worker(folder, teams) for folder in folders.values()]
    name = f"+ {layers[-1].absolute().name}" if layers[1:] else layers[0].absolute().name
    setup = Setup(name, settings, hub, workers, tuple(settings.workers))
    _check_is_whole(setup, layers[-1])
    open_workers = [each for each in workers if mode_of(setup.cluster(each.name)) is Mode.OPEN]
    if not open_workers:
        raise Problem(f"{layers[-1]}: no worker is open; see the annotation {labels.CLUSTER_MODE}")
    return Setup(name, settings, _with_pod_classes(hub), open_workers, setup.preferred)


def load_file_in(folder: Path) -> Path | None:
    return next(reversed(_files(_entries(folder), _LOAD)), None) if folder.is_dir() else None


def _worker(folder: Path, teams: Mapping[Path, Objects]) -> WorkerSetup:
    """`teams` has, for each layer, what applies to all workers."""
    objects, inside = dict(_DEFAULT_NAMESPACE), list[Path]()
    for layer, common in teams.items():
        own = _entries(layer / folder.name) if (layer / folder.name).is_dir() else []
        objects |= common | _objects(_files(own, without=(_SETTINGS, _NODES)))
        inside += own
    if not any(resource is resources.CLUSTER_QUEUE for resource, _ in objects):
        raise Problem(f"{folder} has no ClusterQueue, and each subfolder is read as a worker")
    is_fair = _settings(AgentSettings, inside).fair_sharing is not None
    return WorkerSetup(folder.name, _with_pod_classes(objects), is_fair)


def _settings(into: type[T], paths: Iterable[Path]) -> T:
    files = _files(paths, _SETTINGS)
    return read_settings(into, files[-1] if files else None, environment={}, beneath=files[:-1])


def _with_pod_classes(objects: Objects) -> Objects:
    """A trace names one class for a job, and that may be its pods' PriorityClass."""
    classes = {key: obj for (kind, key), obj in objects.items() if kind is resources.PRIORITY_CLASS}
    return {(resources.WORKLOAD_PRIORITY_CLASS, key): obj for key, obj in classes.items()} | objects


def _check_is_whole(setup: Setup, folder: Path) -> None:
    names = [worker.name for worker in setup.workers]
    listed = (key[1] for resource, key in setup.hub if resource is resources.MULTIKUEUE_CLUSTER)
    if not names:
        raise Problem(f"{folder} has no workers; give each a subfolder with its manifests")
    for name in (*listed, *setup.preferred):
        if name not in names:
            raise Problem(f"{folder} names the worker {name}, and has no subfolder {name}")
    if not setup.local_queues:
        raise Problem(f"{folder} has no LocalQueue for the hub; put them in {_TEAMS}.yaml")


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise Problem(f"cannot read the folder {folder}: {error.strerror}") from error


def _files(paths: Iterable[Path], named: str = "", without: Sequence[str] = ()) -> list[Path]:
    files = (path for path in paths if path.suffix in SUFFIXES and not path.is_dir())
    return [path for path in files if named in ("", path.stem) and path.stem not in without]


def _objects(files: Iterable[Path]) -> Objects:
    objects: Objects = {}
    for place, sent in read_manifests(map(str, files)):
        try:
            if resource := _resource_of(sent):
                obj = _as_stored(resource, sent)
                objects[resource, key_of(obj)] = obj
        except FieldError as error:
            raise Problem(f"{place}: {error}") from None
    return objects


def _resource_of(sent: Object) -> Resource | None:
    """None for what plays no part here, such as a Secret."""
    kind = sent["kind"]
    if kind not in _READ and (nearest := get_close_matches(kind, _READ, 1, cutoff=0.85)):
        raise FieldError("kind", f"{kind} is not known; the nearest is {nearest[0]}")
    return _READ.get(kind)


def _as_stored(resource: Resource, sent: Object) -> Object:
    meta = sent["metadata"]
    namespace = (meta.get("namespace") or "default") if resource.namespaced else None
    decode(meta.get("name"), str, "metadata.name")
    for group in ("labels", "annotations"):
        path = f"metadata.{group}"
        decode_strings(decode(meta.get(group) or {}, dict[str, object], path), path)
    obj: Object = merge_patch({}, sent | {"metadata": meta | {"namespace": namespace}})
    if resource not in TYPES:
        decode(obj.get("value", 0), int, "value")
        return obj
    if obj["apiVersion"] == f"{resource.group}/v1beta1":
        obj = V1beta1(View(resource)).to_stored(obj)
    validate(resource, obj)
    if resource is resources.MULTIKUEUE_CLUSTER:
        settings_of(obj)
        mode_of(obj)
    status = _ACTIVE if resource is resources.ADMISSION_CHECK else {}
    return with_defaults(resource, obj | {"status": {}}) | {"status": status}
