"""Which kinds a server has. Anyone who has signed in may ask."""

from collections.abc import Sequence

from multikueue.kube.client import KubeClient
from multikueue.model.errors import ignoring
from multikueue.model.resources import Resource


async def unserved(client: KubeClient, wanted: Sequence[Resource]) -> list[Resource]:
    served: set[tuple[str, str]] = set()
    for version in {resource.api_version for resource in wanted}:
        with ignoring(404, 503):  # 503 while the group is being registered
            listing = await client.get(f"/apis/{version}")
            served |= {(version, each["name"]) for each in listing["resources"]}
    return [each for each in wanted if (each.api_version, each.plural) not in served]
