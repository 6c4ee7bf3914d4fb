"""Whether the agent can run on a cluster, and the installing of its CRDs."""

import asyncio
import logging
from collections.abc import Sequence

from multikueue.agent.crds import SERVED, definition
from multikueue.kube.client import KubeClient
from multikueue.kube.discovery import unserved
from multikueue.model import labels
from multikueue.model.errors import Problem, ignoring
from multikueue.model.objects import Object, annotations_of, key_of
from multikueue.model.resources import (
    BY_KIND,
    CRD,
    KUEUE_GROUP,
    MUTATING_WEBHOOKS,
    WORKLOAD,
    Resource,
)

log = logging.getLogger(__name__)

_ESTABLISH_SECONDS = 60
_PROBE_SECONDS = 0.05


async def refuse_kueue(client: KubeClient) -> None:
    """Kueue's CRDs may outlive it, but it never runs without its webhook for Workloads."""
    for configuration in await client.items(MUTATING_WEBHOOKS.path()):
        for hook in configuration.get("webhooks", ()):
            if hook["name"].endswith(".kb.io") and any(
                KUEUE_GROUP in rule["apiGroups"] for rule in hook.get("rules", ())
            ):
                raise Problem(
                    f"Kueue is installed on {client.server} (MutatingWebhookConfiguration"
                    f" {configuration['metadata']['name']}), and the agent cannot run beside it;"
                    " the hub can use this cluster as it is"
                )


async def ensure(client: KubeClient, obj: Object) -> None:
    resource = BY_KIND[obj["kind"]]
    if await client.find(resource.path(*key_of(obj))) is None:
        with ignoring(409):  # another replica has just made it
            await client.create(resource.path(), obj)


async def require_crds(client: KubeClient) -> None:
    if missing := [each.plural for each in await unserved(client, SERVED)]:
        raise Problem(
            f"{client.server} does not serve {WORKLOAD.api_version} {', '.join(missing)};"
            " run the agent with --install-crds"
        )


async def install_crds(client: KubeClient, wanted: Sequence[Resource]) -> None:
    """Returns once they are served."""
    for resource in wanted:
        await _install(client, resource)
    try:
        async with asyncio.timeout(_ESTABLISH_SECONDS):
            while await unserved(client, wanted):
                await asyncio.sleep(_PROBE_SECONDS)
    except TimeoutError:
        raise Problem(f"{client.server} does not serve the CRDs; see their conditions") from None


async def _install(client: KubeClient, resource: Resource) -> None:
    wanted, path = definition(resource), CRD.path(name=resource.name)
    found = await client.find(path)
    if found is None:
        await client.create(CRD.path(), wanted)
    elif labels.CRD_DIGEST not in annotations_of(found):
        if not any(
            v["name"] == resource.version and v["served"] for v in found["spec"]["versions"]
        ):
            raise Problem(
                f"CRD {resource.name} is another installer's and does not serve"
                f" {resource.version}; upgrade or delete it"
            )
        log.info("leaving CRD %s as it is: the agent did not install it", resource.name)
    elif annotations_of(found)[labels.CRD_DIGEST] != annotations_of(wanted)[labels.CRD_DIGEST]:
        await client.patch(path, wanted)
