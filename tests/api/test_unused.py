"""What a set-up for Kueue has, and the hub has no use for, is never taken in silence."""

import json

import pytest

from multikueue.hub.api.unserved import UNSERVED
from multikueue.model.resources import BY_KIND
from tests.api.builders import config_map, kueue

WEIGHT = {"fairSharing": {"weight": "2"}}
PROFILE = {"clusterSource": {"clusterProfileRef": {"name": "east"}}}
BY_USAGE = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
MIGRATION = {"concurrentAdmissionPolicy": {"migration": {"mode": "TryPreferredFlavors"}}}


async def warnings_for(http, obj):
    answer = await http("POST", BY_KIND[obj["kind"]].path("default"), obj, dryRun="All")
    assert answer.code == 201, answer.body
    return answer.headers.getall("Warning", [])


@pytest.mark.parametrize(
    ("obj", "words"),
    [
        (kueue("ClusterQueue", spec=MIGRATION), "ignores spec.concurrentAdmissionPolicy"),
        (kueue("ClusterQueue", spec=BY_USAGE), "ignores spec.admissionScope"),
        (kueue("ClusterQueue", spec=WEIGHT), "its own setting fairSharing is off"),
        (kueue("Cohort", spec=WEIGHT), "its own setting fairSharing is off"),
        (kueue("LocalQueue", spec=WEIGHT | {"clusterQueue": "a"}), "by their past usage"),
        (kueue("AdmissionCheck", spec={"controllerName": "a.b/c"}), "put it on the workers"),
        (kueue("MultiKueueCluster", "east", spec=PROFILE), "`multikueue cluster add east`"),
        (config_map("default", "kueue-manager-config"), "the file that --config names"),
    ],
)
async def test_it_is_stored_with_a_warning(http, obj, words):
    [warning] = await warnings_for(http, obj)
    assert words in warning


async def test_kueues_defaults_get_no_warning(http):
    spec = {"fairSharing": {"weight": "1000m"}, "admissionScope": {}}
    spec["admissionScope"]["admissionMode"] = "NoAdmissionFairSharing"
    assert await warnings_for(http, kueue("ClusterQueue", spec=spec)) == []


async def test_kubectl_is_told_where_each_unserved_kind_belongs(kubectl):
    objects = "\n".join(json.dumps(resource.manifest("a")) for resource in UNSERVED)
    errors = await kubectl.fails("create", "-f-", stdin=objects)
    for resource, way_round in UNSERVED.items():
        assert f"the hub does not create {resource.name}: {way_round}" in errors
