"""The YAML under `configs/`, and putting its objects on a server."""

from collections.abc import Iterable
from pathlib import Path

import multikueue
from multikueue.kube.client import KubeClient
from multikueue.model.errors import ApiError
from multikueue.model.objects import Object, key_of
from multikueue.model.resources import BY_KIND, Resource

_PACKAGE = Path(multikueue.__file__).parent
# Inside the package in a wheel, and beside it in a checkout.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


async def create_missing(client: KubeClient, objects: Iterable[Object]) -> None:
    """In order. What exists is left as it is, so edits outlast a restart."""
    for obj in objects:
        await create_if_absent(client, BY_KIND[obj["kind"]], obj)


async def create_if_absent(client: KubeClient, resource: Resource, obj: Object) -> bool:
    namespace, _ = key_of(obj)
    try:
        await client.create(resource.path(namespace), obj, {"fieldValidation": "Strict"})
    except ApiError as error:
        if error.reason != "AlreadyExists":
            raise
        return False
    return True
