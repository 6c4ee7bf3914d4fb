"""Every kind of job that can be queued: those built in, and those that settings declare."""

from functools import cache

from multikueue.model.errors import FieldError
from multikueue.model.kinds.builtin.apps import DEPLOYMENT, STATEFUL_SET
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.kinds.builtin.jobset import JOB_SET
from multikueue.model.kinds.builtin.kubeflow import KUBEFLOW_KINDS
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.builtin.ray import RAY_KINDS
from multikueue.model.kinds.builtin.trainer import TRAIN_JOB
from multikueue.model.kinds.described import described
from multikueue.model.kinds.description import Description
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Object, controller_of
from multikueue.model.resources import KUEUE_GROUP, Resource

_BUILT_IN = (
    BATCH_JOB,
    JOB_SET,
    *KUBEFLOW_KINDS,
    TRAIN_JOB,
    *RAY_KINDS,
    POD_GROUP,
    DEPLOYMENT,
    STATEFUL_SET,
)
_OWN_GROUPS = (KUEUE_GROUP, "multikueue.dev")


class Kinds(dict[Resource, JobKind]):
    def __init__(self, *kinds: JobKind) -> None:
        super().__init__({kind.resource: kind for kind in kinds})
        self._by_name = {kind.resource.kind.lower(): kind for kind in kinds}
        self.blueprints = {
            resource: kind.blueprints
            for kind in kinds
            if kind.blueprints
            for resource in kind.blueprints.resources
        }

    def named(self, name: str) -> JobKind | None:
        """No two have one name, whatever their groups."""
        return self._by_name.get(name.lower())

    def of(self, obj: Object) -> JobKind | None:
        """Of an object, or of a reference to one."""
        kind = self.named(obj["kind"])
        return kind if kind and kind.resource.api_version == obj["apiVersion"] else None

    def is_part_of_job(self, obj: Object) -> bool:
        """As a JobSet's Jobs are, and a RayJob's RayCluster."""
        owner = controller_of(obj)
        return owner is not None and (kind := self.of(owner)) is not None and not kind.gating


KINDS = Kinds(*_BUILT_IN)
"""Only those that are built in. A hub or an agent goes by `kinds_with`."""


@cache  # kinds and resources compare by identity
def kinds_with(declared: tuple[Description, ...]) -> Kinds:
    """Raises FieldError."""
    kinds = list(_BUILT_IN)
    for index, kind in enumerate(map(described, declared)):
        new, field = kind.resource, f"kinds[{index}]"
        if new.group in _OWN_GROUPS or new.group.endswith(".k8s.io") or "." not in new.group:
            raise FieldError(
                f"{field}.apiVersion", f"{new.group} is not a group of CRDs that can be queued"
            )
        for old in (each.resource for each in kinds):
            if old.kind.lower() == new.kind.lower() or old.name == new.name:
                raise FieldError(field, f"there is already a kind {old.kind}, of {old.name}")
        kinds.append(kind)
    return Kinds(*kinds)
