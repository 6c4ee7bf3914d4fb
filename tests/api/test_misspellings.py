import pytest
import yaml

from multikueue.model.errors import FieldError
from multikueue.model.nulls import check_patch
from multikueue.model.resources import CONFIG_MAP, JOB
from tests.api.builders import config_map, job
from tests.support.names import unique


@pytest.mark.parametrize(
    ("parts", "field", "meant"),
    [
        ({"paralelism": 2}, "spec.paralelism", "parallelism"),
        ({"backoff_limit": 0}, "spec.backoff_limit", "backoffLimit"),
        ({"pod": {"nodeselector": {}}}, "spec.template.spec.nodeselector", "nodeSelector"),
        ({"container": {"evn": []}}, "containers[0].evn", "env"),
        ({"container": {"resources": {"limit": {"cpu": 1}}}}, "resources.limit", "limits"),
    ],
)
async def test_a_slip_in_a_fields_name_is_refused_at_once(http, parts, field, meant):
    answer = await http("POST", JOB.path("default"), job("default", **parts), dryRun="All")
    assert answer.field.endswith(field)
    assert answer.body["message"].endswith(f"the nearest is {meant}")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("{nvidia.com/gpu:8}", "limits.nvidia.com/gpu: put a colon and then a space"),
        ("{nvidia.com/gpu=8}", "limits.nvidia.com/gpu: put a colon and then a space"),
        ("{nvidia.com/gpu 8}", "limits.nvidia.com/gpu: put a colon and then a space"),
        ("{memory: 1,5Gi}", "limits.5Gi: has no value"),
        ("{cpu: 0,5}", "limits.5: has no value"),
        ("{cpu: 1,000.5}", "limits.0.5: has no value"),
    ],
)
@pytest.mark.parametrize("verb", ["create", "apply"])
async def test_what_yaml_reads_as_a_key_with_no_value_is_not_dropped(kubectl, verb, typed, said):
    text = yaml.safe_dump(job("default", container={"resources": {"limits": "HERE"}}))
    create = (verb, "--dry-run=server", "-f", "-")
    assert said in await kubectl.fails(*create, stdin=text.replace("HERE", typed))


@pytest.mark.parametrize("verb", [["create"], ["apply"], ["apply", "--field-manager=ci"]])
@pytest.mark.parametrize(
    ("annotations", "variable", "said"),
    [
        ("{multikueue.dev/accelerators: h100,a100}", "{name: A}", "a100 is read as a key"),
        ("{}", "{name: A, value: hello, world}", "env[0].world: has no value"),
    ],
)
async def test_a_text_is_not_cut_at_a_comma(kubectl, verb, annotations, variable, said):
    cut = job("default", "cut", container={"env": ["VARIABLE"]})
    cut["metadata"]["annotations"] = "NOTES"
    text = yaml.safe_dump(cut).replace("NOTES", annotations).replace("VARIABLE", variable)
    refusal = await kubectl.fails(*verb, "--dry-run=server", "-f", "-", stdin=text)
    assert '"cut" is invalid' in refusal
    assert said in refusal


@pytest.mark.parametrize("kind", ["merge", "strategic"])
async def test_a_slip_in_a_patch_changes_nothing(kubectl, kind):
    name = unique("slip")
    await kubectl("create", "-f", "-", stdin=config_map("default", name, rate="low"))
    as_edit_sends = "metadata: {labels: {rate: null, rate:high}}"
    said = await kubectl.fails("patch", "cm", name, f"--type={kind}", "-p", as_edit_sends)
    assert "labels.rate: put a colon and then a space" in said
    assert (await kubectl.json("get", "cm", name))["metadata"]["labels"] == {"rate": "low"}


def test_a_patch_may_remove_a_key_that_looks_like_a_slip():
    target = {"spec": {"groups": [{"name": "a", "options": {"x:y": 1, "5": 2}}]}}
    patch = {"spec": {"groups": [{"name": "a", "options": {"x:y": None, "5": None}}]}}
    check_patch(patch, target)
    with pytest.raises(FieldError, match=r"options\.x"):
        check_patch(patch, {"spec": {"groups": []}})


async def test_such_a_slip_in_a_file_that_is_applied_again_is_refused_too(kubectl):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: default}\ndata: %s"
    name = unique("slip")
    await kubectl("apply", "-f", "-", stdin=text % (name, "{rate: low}"))
    said = await kubectl.fails("apply", "-f", "-", stdin=text % (name, "{rate:high}"))
    assert "data.rate: put a colon and then a space" in said


async def test_an_empty_text_may_have_a_number_for_its_name(http):
    pages = {"metadata": {"name": "pages"}, "data": {"404": None}}
    answer = await http("POST", CONFIG_MAP.path("default"), pages, dryRun="All")
    assert answer.body["data"] == {"404": ""}


async def test_a_field_of_a_newer_kubernetes_passes(http):
    newer = job("default", pod={"warmStart": True})
    answer = await http("POST", JOB.path("default"), newer, dryRun="All")
    assert answer.body["spec"]["template"]["spec"]["warmStart"] is True


async def test_one_that_looks_like_a_slip_passes_if_kubectl_is_told_not_to_validate(kubectl):
    newer = job("default", pod={"hostnames": ["a"]})
    create = ("create", "--dry-run=server", "-o=yaml", "-f", "-")
    assert "the nearest is hostname" in await kubectl.fails(*create, stdin=newer)
    assert "hostnames:" in await kubectl(*create, "--validate=false", stdin=newer)
