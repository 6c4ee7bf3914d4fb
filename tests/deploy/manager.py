"""A real MultiKueue manager: stock Kueue on a control plane of its own."""

import base64
from contextlib import asynccontextmanager

from multikueue.model import labels, resources
from multikueue.model.resources import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    KUEUE_GROUP,
    KUEUE_NAMESPACE,
    MULTIKUEUE_CLUSTER,
    MULTIKUEUE_CONFIG,
)
from multikueue.sandbox.control_plane import control_plane, controller_manager
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.watching import until_all
from tests.hub.stock_kueue import stock_kueue
from tests.kinds.examples import KINDS
from tests.kinds.operators import install_crds

TEAMS = ("vision", "language", "speech")
"""The sandbox's workers have queues for these. Each has two CPUs on the manager."""

CUSTOM_KINDS = ("JobSet", "PyTorchJob")


@asynccontextmanager
async def kueue_with_kinds(plane, **settings):
    custom = [KINDS.named(name).resource for name in CUSTOM_KINDS]
    await install_crds(plane.client, custom)
    frameworks = ["batch/job", *(f"{each.group}/{each.kind.lower()}" for each in custom)]
    async with stock_kueue(plane, frameworks, **settings) as process:
        yield process


def queues(workers):
    config = {"apiGroup": KUEUE_GROUP, "kind": MULTIKUEUE_CONFIG.kind, "name": "all"}
    check = {"controllerName": labels.MULTIKUEUE_CONTROLLER, "parameters": config}
    flavors = [{"name": "any", "resources": [{"name": "cpu", "nominalQuota": 2}]}]
    spec = {
        "namespaceSelector": {},
        "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}],
        "admissionChecksStrategy": {"admissionChecks": [{"name": "multikueue"}]},
    }
    yield resources.RESOURCE_FLAVOR.manifest("any", spec={})
    yield resources.WORKLOAD_PRIORITY_CLASS.manifest("high", value=1000)
    yield MULTIKUEUE_CONFIG.manifest("all", spec={"clusters": list(workers)})
    yield ADMISSION_CHECK.manifest("multikueue", spec=check)
    for team in TEAMS:
        yield resources.NAMESPACE.manifest(team)
        yield CLUSTER_QUEUE.manifest(team, spec=spec)
        yield resources.LOCAL_QUEUE.manifest("default", team, spec={"clusterQueue": team})


def _connections(workers):
    for name, worker in workers.items():
        data = {"kubeconfig": base64.b64encode(worker.plane.kubeconfig.read_bytes()).decode()}
        yield resources.SECRET.manifest(name, KUEUE_NAMESPACE, data=data)
        source = {"kubeConfig": {"locationType": "Secret", "location": name}}
        yield MULTIKUEUE_CLUSTER.manifest(name, spec={"clusterSource": source})


@asynccontextmanager
async def running_manager(folder, workers):
    """It collects what it takes for its own garbage on the workers every second."""
    async with (
        control_plane(folder, "manager") as plane,
        kueue_with_kinds(plane, multiKueue={"gcInterval": "1s"}),
        await controller_manager(plane),
    ):
        await create_missing(plane.client, [*_connections(workers), *queues(workers)])
        await until_all(plane.client, MULTIKUEUE_CLUSTER, workers, "Active")
        await until_all(plane.client, CLUSTER_QUEUE, TEAMS, "Active")
        yield plane
