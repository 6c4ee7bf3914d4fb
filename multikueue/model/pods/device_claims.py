"""Devices that a pod claims by dynamic resource allocation. No quota here can count them."""

from multikueue.model.errors import FieldError
from multikueue.model.paths import find_all
from multikueue.model.pods.requests import CONTAINERS

_CLAIMS = (
    ("spec", "resourceClaims"),
    # An outline of a TrainJob's runtime has only these.
    *(("spec", group, "*", "resources", "claims") for group in CONTAINERS),
)


def check_no_claims(template: object, path: str) -> None:
    """For a pod template at `path`, unless the setting `uncountedResourceClaims` is on."""
    if any(found for claims in _CLAIMS for found in find_all(template, claims)):
        raise FieldError(
            f"{path}.spec.resourceClaims",
            "their devices would count for no quota: request them as a resource, such as"
            " nvidia.com/gpu, or ask an admin to set uncountedResourceClaims",
        )
