"""The dispatcher's settings: part of the hub's own, and each cluster's own annotation."""

from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from multikueue.model import labels
from multikueue.model.decoding import Section, decode
from multikueue.model.durations import Duration
from multikueue.model.errors import FieldError, Problem
from multikueue.model.hardware.capacity import Capacity
from multikueue.model.hardware.colocation import Profile
from multikueue.model.kinds.description import Description
from multikueue.model.kinds.table import kinds_with
from multikueue.model.kueue.common import ShortName
from multikueue.model.objects import Object, annotations_of
from multikueue.model.pods.pod_sets import read_pod_set
from multikueue.model.strategic_patch import patch_pod_template
from multikueue.model.yaml_documents import Unreadable, read_yaml

Price = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]


class CapacityRule(Section, frozen=True):
    kind: Capacity
    price: Price = 0
    after: Duration = Duration(0)
    """How long a job waits for the kinds before it."""


class RaceLimits(Section, frozen=True):
    clusters: Count = 3
    jobs_per_queue: Count = 2
    """That hold a place among a worker's natives."""
    pending_requests: Count = 100
    """For provisioning, over all connected workers."""
    patience: Duration = Duration(10 * 60)
    """How long a job waits for provisioned nodes while a later kind of capacity is free."""


class Policy(Section, frozen=True):
    fair_sharing: bool = False
    keep_remote: Duration = Duration(24 * 3600)
    keep_finished: Duration = Duration(30 * 24 * 3600)
    """For a job that sets no time to live."""
    start_deadline: Duration = Duration(15 * 60)
    start_attempts: Count = 3
    worker_lost_timeout: Duration = Duration(15 * 60)
    reserve_after: Duration = Duration(10 * 60)
    """How long a job may be passed by smaller ones before a cluster is kept for it."""
    reserve_share: Annotated[float, Meta(gt=0, le=1)] = 0.02
    """Of a cluster's time, for drains. It idles in part meanwhile, so this sets its rest."""
    own_quota_delay: Duration = Duration(4 * 3600)
    """How long a job within its queue's quota keeps out of room that is kept for a borrower."""
    make_way_for: Count | None = None
    """A job with this many accelerators may preempt jobs with fewer."""
    make_way_after: Duration = Duration(0)
    """How long it waits first."""
    capacity: tuple[CapacityRule, ...] = ()
    """In the order of preference. If any is listed, the others are not used."""
    races: RaceLimits = RaceLimits()
    colocation_profiles: tuple[Profile, ...] = ()
    accelerators: dict[str, list[Annotated[dict[str, str], Meta(min_length=1)]]] = msgspec.field(
        default_factory=dict
    )
    """More names, each with the sets of node labels that mean it."""
    uncounted_resource_claims: bool = False
    """Whether pods may claim devices, which then count for no quota."""
    kinds: tuple[Description, ...] = ()
    """Kinds of job beyond those that are built in."""

    def __post_init__(self) -> None:
        kinds_with(self.kinds)
        if len({rule.kind for rule in self.capacity}) < len(self.capacity):
            raise ValueError("capacity lists a kind twice")
        if any(name != name.lower() for name in self.accelerators):
            raise ValueError("the names in accelerators must be in lower case")


class FlavorSettings(Section, frozen=True):
    global_flavor: str | None = None
    capacity: Capacity | None = None
    price: Price | None = None
    longest_run: Duration | None = None
    pod_template_patch: Object | None = None


class ClusterSettings(Section, frozen=True):
    spill_over_delay: Duration = Duration(0)
    capacity: Capacity | None = None
    price: Price | None = None
    queue_names: dict[str, str] = msgspec.field(default_factory=dict)
    priority_class_names: dict[str, str] = msgspec.field(default_factory=dict)
    flavors: dict[str, FlavorSettings] = msgspec.field(default_factory=dict)
    """By the worker's name for the flavor."""


class _Flavors(msgspec.Struct):
    flavors: dict[str, object] = msgspec.field(default_factory=dict)


class Mode(StrEnum):
    """What an operator wants of a worker. Only an open one gets new work."""

    OPEN = "Open"
    CORDONED = "Cordoned"
    DRAINING = "Draining"
    """Its jobs are stopped and queue again, but for those that are tied to it."""
    REMOVING = "Removing"
    """As when draining, and its finished copies go too."""
    DEAD = "Dead"
    """The operator vouches that nothing runs there, so all its jobs queue again."""


def mode_of(cluster: Object) -> Mode:
    """Of a MultiKueueCluster. Raises FieldError."""
    text = annotations_of(cluster).get(labels.CLUSTER_MODE, Mode.OPEN)
    if text not in list(Mode):
        path = f"metadata.annotations[{labels.CLUSTER_MODE}]"
        raise FieldError(path, f"must be one of {', '.join(Mode)}")
    return Mode(text)


def namespaces_of(cluster: Object) -> frozenset[str] | None:
    """To which the hub keeps on a MultiKueueCluster, or None for all. Raises FieldError."""
    if (text := annotations_of(cluster).get(labels.CLUSTER_NAMESPACES)) is None:
        return None
    names = [name.strip() for name in text.split(",")]
    path = f"metadata.annotations[{labels.CLUSTER_NAMESPACES}]"
    return frozenset(decode(names, list[ShortName], path))


def checks_secrets(cluster: Object) -> bool:
    """Whether the hub is to look for jobs' Secrets on a MultiKueueCluster. Raises FieldError."""
    text = annotations_of(cluster).get(labels.CHECK_SECRETS, "false")
    if text not in ("true", "false"):
        raise FieldError(f"metadata.annotations[{labels.CHECK_SECRETS}]", "must be true or false")
    return text == "true"


def settings_of(cluster: Object) -> ClusterSettings:
    """Of a MultiKueueCluster. Raises FieldError."""
    path = f"metadata.annotations[{labels.CLUSTER_SETTINGS}]"
    document = _one_document(annotations_of(cluster).get(labels.CLUSTER_SETTINGS, ""), path)
    for name, each in decode(document, _Flavors, path).flavors.items():
        decode(each, FlavorSettings, f"{path}.flavors[{name}]")  # so that an error has its name
    settings = decode(document, ClusterSettings, path)
    for name, flavor in settings.flavors.items():
        if flavor.pod_template_patch:
            _try_out(flavor.pod_template_patch, f"{path}.flavors[{name}].podTemplatePatch")
    return settings


def _one_document(text: str, path: str) -> object:
    def refuse(repeat: Unreadable) -> None:
        raise repeat

    try:
        documents = read_yaml(path, text, aliased_mib=1, on_repeat=refuse)
        found = [each.value for each in documents if each.value is not None]
    except Unreadable as error:
        raise FieldError(path, f"line {error.line}: {error.message}") from None
    if len(found) > 1:
        raise FieldError(path, "must be one map of settings: remove the --- between them")
    return found[0] if found else {}


def _try_out(patch: Object, path: str) -> None:
    try:
        patched = patch_pod_template({"spec": {"containers": [{"name": "main"}]}}, patch)
    except Problem as problem:
        raise FieldError(path, str(problem)) from problem
    read_pod_set(patched, path)
