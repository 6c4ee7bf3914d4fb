"""Workers that must ask their simulated cloud for H100s."""

from multikueue.model.hardware.accelerators import PORTABLE_LABEL
from multikueue.model.resources import RESOURCE_FLAVOR
from multikueue.sandbox.manifests import create_missing
from tests.hub.builders import manifest, queue
from tests.support.flex_start import HELD, Cloud, check_objects

FLEX = "a3-high-flex-start"
"""The sandbox's flavor on gke. The other workers get one of this name, with no cloud's labels."""
QUEUED_NODES = [{"key": "cloud.google.com/gke-queued", "operator": "Exists"}]
_CHECK = "flex-start"


async def provisioned_queue(fleet, cluster, gpus, on_request=FLEX):
    """A worker's ClusterQueue in which the flavor `on_request` has the provisioning check."""
    nodes = {PORTABLE_LABEL: "h100", "multikueue.dev/capacity": "flex-start"}
    flavor = manifest(RESOURCE_FLAVOR, FLEX, {"nodeLabels": nodes, "tolerations": QUEUED_NODES})
    await create_missing(fleet.clients[cluster], [flavor, *check_objects(_CHECK)])
    checks = [{"name": _CHECK, "onFlavors": [on_request]}]
    return queue(gpus=gpus, admissionChecksStrategy={"admissionChecks": checks})


async def flex_team(fleet, *clusters, hub=64, flex=64, **others):
    """A team with flex-start on these clusters, and their clouds, which hold every request."""
    queues = {
        cluster: await provisioned_queue(fleet, cluster, {FLEX: flex}) for cluster in clusters
    }
    team = await fleet.team(queue(gpus={"h100": hub}), **queues | others)
    clouds = {cluster: Cloud(fleet.clients[cluster], team.name) for cluster in clusters}
    for cloud in clouds.values():
        await cloud.steer(delay=HELD)
    return team, clouds
