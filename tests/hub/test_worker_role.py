"""The other tests show that the role is enough. This shows that the hub's account has no more."""

import pytest

from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient
from multikueue.model.resources import KUEUE_GROUP

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


@pytest.mark.parametrize(
    ("verb", "group", "resource", "allowed"),
    [
        ("create", "batch", "jobs", True),
        ("create", KUEUE_GROUP, "workloads", True),
        ("delete", KUEUE_GROUP, "workloads", True),
        ("patch", KUEUE_GROUP, "workloads/status", False),
        ("patch", KUEUE_GROUP, "clusterqueues", False),
        ("deletecollection", "batch", "jobs", False),
        ("create", "", "pods", True),  # plain pods are a kind of job
        ("create", "", "pods/exec", False),
        ("create", "", "namespaces", False),
        ("list", "", "secrets", False),
    ],
)
async def test_what_the_hub_may_do_on_a_worker(workers, verb, group, resource, allowed):
    resource, _, part = resource.partition("/")
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": part}
    async with KubeClient(from_file(workers["gke"].kubeconfig)) as client:
        review = await client.create(REVIEWS, {"spec": {"resourceAttributes": asked}})
    assert review["status"]["allowed"] is allowed
