"""Takes back what an earlier agent offered, once colocation has been turned off.

The sign of that agent is its hook for borrowers. So this comes before the webhook is registered
anew, and an agent that dies halfway leaves the rest to the next.
"""

import asyncio
import logging

from multikueue.agent.core.colocation import offers
from multikueue.agent.core.generated.objects import QUEUE_NAME, is_generated
from multikueue.agent.settings import NAME
from multikueue.agent.webhook.borrowers import HOOK
from multikueue.kube.client import KubeClient
from multikueue.model.errors import ApiError, ignoring
from multikueue.model.hardware.colocation import COHORT_NAME, LENT_FLAVORS
from multikueue.model.objects import Object, dig, key_of
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, MUTATING_WEBHOOKS, NODE, Resource

log = logging.getLogger(__name__)

_AS_THE_AGENT = {"fieldManager": NAME}


async def withdraw_offers(client: KubeClient, at_once: int) -> None:
    hooks = dig(await client.find(MUTATING_WEBHOOKS.path(name=NAME)), "webhooks") or ()
    if all(hook["name"] != HOOK for hook in hooks):
        return
    try:
        await _withdraw_quota(client, COHORT, COHORT_NAME)
        await _withdraw_quota(client, CLUSTER_QUEUE, QUEUE_NAME)
        async for page in client.pages(NODE.path()):
            nodes = [node for node in page["items"] or () if offers.is_own(node)]
            for start in range(0, len(nodes), at_once):
                await asyncio.gather(*(_clear(client, n) for n in nodes[start : start + at_once]))
    except ApiError as error:
        if error.code != 403:
            raise
        log.warning("colocation is off and lends nothing, but its offers remain: %s", error)


async def _withdraw_quota(client: KubeClient, resource: Resource, name: str) -> None:
    found = await client.find(resource.path(name=name))
    groups = dig(found, "spec", "resourceGroups") if is_generated(found) else None
    kept = [
        group | {"flavors": own}
        for group in groups or ()
        if (own := [each for each in group["flavors"] if each["name"] not in LENT_FLAVORS.values()])
    ]
    if groups and kept != groups:
        change = {"spec": {"resourceGroups": kept or None}}
        await client.patch(resource.path(name=name), change, _AS_THE_AGENT)


async def _clear(client: KubeClient, node: Object) -> None:
    """On no condition, since a heartbeat would defeat one."""
    with ignoring(404):
        await client.patch(NODE.path("", key_of(node)[1], "status"), offers.patch_for({}))
