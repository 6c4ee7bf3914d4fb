"""What is refused outright in a job's pod template, once its fields' types hold."""

from multikueue.hub.api.rules.metadata import check_marks, check_name
from multikueue.hub.api.serving.calls import Call
from multikueue.model.errors import FieldError
from multikueue.model.objects import Object
from multikueue.model.pods.device_claims import check_no_claims
from multikueue.model.pods.pod_sets import read_pod_set
from multikueue.model.pods.requests import CONTAINERS
from multikueue.model.quantity import NANOS_PER_UNIT, to_nanos


def check_template(template: Object, path: str, restart_policies: tuple[str, ...] = ()) -> None:
    """With no `restart_policies`, an operator completes it, so it may lack that and its images."""
    read_pod_set(template, path)
    check_marks(template.get("metadata", {}), f"{path}.metadata")
    pod, path = template["spec"], f"{path}.spec"
    if restart_policies and pod.get("restartPolicy", "Always") not in restart_policies:
        raise FieldError(f"{path}.restartPolicy", f"must be {' or '.join(restart_policies)}")
    names: set[str] = set()
    for group in CONTAINERS:
        for index, container in enumerate(pod.get(group, ())):
            where = f"{path}.{group}[{index}]"
            _check_container(container, where, needs_image=bool(restart_policies))
            if container["name"] in names:
                raise FieldError(f"{where}.name", "is the name of another container")
            names.add(container["name"])
    _check_resources(pod.get("resources", {}), f"{path}.resources")


def check_claims(call: Call, template: Object, path: str) -> None:
    if not call.leader.dispatcher.world.policy.uncounted_resource_claims:
        check_no_claims(template, path)


def _check_container(container: Object, path: str, *, needs_image: bool) -> None:
    check_name(container["name"], f"{path}.name", 63, dots=False)
    if needs_image and not container.get("image", "").strip():
        raise FieldError(f"{path}.image", "is required")
    for index, variable in enumerate(container.get("env", ())):
        name = variable["name"]
        if not (name and name.isascii() and name.isprintable()) or "=" in name:
            raise FieldError(f"{path}.env[{index}].name", "must be printable ASCII without '='")
        if variable.get("value") and "valueFrom" in variable:
            raise FieldError(f"{path}.env[{index}].valueFrom", "cannot be set together with value")
    _check_resources(container.get("resources", {}), f"{path}.resources")


def _check_resources(resources: Object, path: str) -> None:
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    for name, quantity in (limits | requests).items():
        field = f"{path}.{'requests' if name in requests else 'limits'}[{name}]"
        nanos, limit = to_nanos(quantity), to_nanos(limits[name]) if name in limits else None
        extended = "/" in name and "kubernetes.io/" not in name
        if limit is not None and nanos > limit:
            raise FieldError(field, f"must not be above its limit, {limits[name]}")
        if extended and nanos % NANOS_PER_UNIT:
            raise FieldError(field, "must be a whole number")
        if extended or name.startswith("hugepages-"):
            if nanos != limit:
                raise FieldError(field, "cannot be overcommitted: set an equal limit")
        elif "/" not in name and name not in ("cpu", "memory", "ephemeral-storage"):
            raise FieldError(
                field, "is not a standard resource, and has no prefix as nvidia.com/gpu has"
            )
