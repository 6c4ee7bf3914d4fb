import re
from collections import defaultdict
from itertools import product
from pathlib import Path

import pytest

from multikueue.hub.api.unserved import UNSERVED
from multikueue.model.resources import JOB

DOC = Path(__file__).parents[2] / "docs/reference/api.md"
SHORTHAND = {"read": ["get", "list", "watch"], "edit": ["update", "patch"]}


def documented():
    section = DOC.read_text().split("## What is served")[1]
    table = next(block for block in section.split("\n\n") if block.startswith("|"))
    found = defaultdict(set)
    for line in table.splitlines()[2:]:
        cells = [re.findall(r"[\w./-]+", cell) for cell in line.split("|")[1:-1]]
        (first, *older), plurals, verbs, subresources = cells
        versions = first, *(f"{first.partition('/')[0]}/{each}" for each in older)
        for version, plural in product(versions, plurals):
            if verbs or not subresources:
                found[version, plural] = {v for word in verbs for v in SHORTHAND.get(word, [word])}
            for name in subresources:
                found[version, f"{plural}/{name}"] = {"get"}
    return dict(found)


async def test_the_manual_lists_exactly_what_discovery_does(client):
    groups = (await client.get("/apis"))["groups"]
    roots = ["/api/v1", *(f"/apis/{v['groupVersion']}" for g in groups for v in g["versions"])]
    lists = [await client.get(root) for root in roots]
    served = {
        (each["groupVersion"], r["name"]): set(r["verbs"])
        for each in lists
        for r in each["resources"]
    }
    refused = {(each.api_version, each.plural): set() for each in UNSERVED}
    assert served == documented() | refused


async def test_kueues_newer_version_is_preferred(client):
    group = await client.get("/apis/kueue.x-k8s.io")
    assert group["preferredVersion"]["version"] == "v1beta2"


async def test_kubectl_reads_the_version_and_every_group_without_a_warning(kubectl):
    for command in ("version", "api-resources"):
        code, out, err = await kubectl.run(command)
        assert (code, err) == (0, "")
        assert "multikueue" in out


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic YTpi", "Bearer é"])
async def test_the_health_checks_need_no_token_and_the_api_does(http, header):
    headers = {"Authorization": header}
    for path in ("/healthz", "/livez", "/readyz"):
        assert (await http("GET", path, headers=headers)).code == 200
    for path in (
        "/metrics",
        "/version",
        "/apis",
        "/openapi/v2",
        "/openapi/v3",
        JOB.path("default"),
    ):
        answer = await http("GET", path, headers=headers)
        assert (answer.code, answer.body["reason"]) == (401, "Unauthorized")


@pytest.mark.parametrize(
    ("method", "path", "code", "way_round"),
    [
        ("POST", "/apis/kueue.x-k8s.io/v1beta2/namespaces/default/workloads", 405, "view of a job"),
        ("POST", "/api/v1/namespaces/default/pods/p/exec", 405, "your own context"),
        ("GET", "/api/v1/namespaces/default/pods/p/exec", 405, "your own context"),
        ("GET", "/api/v1/namespaces/default/pods?watch=1", 405, "-l multikueue.dev/job-name=NAME"),
        ("PUT", "/apis/batch/v1/namespaces/default/jobs/j/status", 405, "hub writes the status"),
        ("DELETE", "/apis/batch/v1/jobs", 405, "name a namespace"),
        ("DELETE", "/api/v1/namespaces", 405, "by name"),
        ("GET", "/api/v1/nodes", 404, "on the workers"),
        ("GET", "/apis/apps/v1/daemonsets", 404, "on the workers"),
        ("GET", "/apis/kueue.x-k8s.io/v1beta2/namespaces/default/cohorts", 404, "api-resources"),
    ],
)
async def test_what_is_not_served_is_refused_with_the_way_round(
    http, method, path, code, way_round
):
    answer = await http(method, path)
    assert (answer.code, answer.body["kind"]) == (code, "Status")
    assert way_round in answer.body["message"]
