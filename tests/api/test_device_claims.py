import pytest

from multikueue.model.paths import put
from multikueue.model.resources import JOB, POD
from multikueue.sandbox import launchers
from tests.api.builders import job
from tests.kinds.examples import EXAMPLES, KINDS, example

CLAIMS = [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]


@pytest.mark.parametrize("kind", ["Job", "JobSet", "RayCluster", "Deployment"])
async def test_a_job_that_claims_devices_is_refused_with_the_way_round(http, kind):
    written, its = example(kind, namespace="default"), KINDS.named(kind)
    claiming = put(
        written, (*its.pod_templates(written)[-1].path, "spec", "resourceClaims"), CLAIMS
    )
    answer = await http("POST", its.resource.path("default"), claiming)
    assert answer.field.endswith("template.spec.resourceClaims")
    assert "uncountedResourceClaims" in answer.body["message"]


@pytest.mark.long
async def test_an_admin_can_let_claims_go_uncounted(tmp_path):
    (config := tmp_path / "hub.yaml").write_text("uncountedResourceClaims: true")
    async with launchers.hub(tmp_path / "hub", flags=["--config", str(config)]) as hub:
        claiming = job("default", pod={"resourceClaims": CLAIMS})
        stored = await hub.client.create(JOB.path("default"), claiming)
    assert stored["spec"]["template"]["spec"]["resourceClaims"] == CLAIMS


async def test_so_is_a_pod_that_joins_a_group(client, http, ns):
    first, second, _ = EXAMPLES["PodGroup"].read()
    await client.create(POD.path(ns), first)
    claiming = put(second, ("spec", "resourceClaims"), CLAIMS)
    assert (await http("POST", POD.path(ns), claiming)).field == "spec.resourceClaims"
