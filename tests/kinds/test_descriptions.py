"""What is read of each kind, and what its copy is like. No server is needed."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multikueue.agent.core.policy import Policy
from multikueue.dispatch.jobs.ask import read_ask
from multikueue.dispatch.remote.copies import CopyPlan, Pin, held_copy, is_held, original_of
from multikueue.kube.files.manifests import read_documents
from multikueue.kube.files.settings_file import read_settings
from multikueue.model import labels
from multikueue.model.errors import FieldError, Problem
from multikueue.model.kinds.builtin.trainer_runtimes import Runtimes
from multikueue.model.objects import labels_of, merge_patch
from multikueue.model.paths import patch_between, put
from tests.kinds.examples import DECLARATION, EXAMPLES, KINDS, RUNTIME, example
from tests.model.junk import JUNK, spoiled

OBJECTS = [kind for kind in EXAMPLES if not kind.startswith("Pod")]
GROUPS = ("spec", "rayClusterSpec", "workerGroupSpecs")
PATCHES = ("spec", "runtimePatches")
SHRUNK = {"name": "dataset-initializer", "resources": {"requests": {"cpu": 0}}}
DROPPED = {"name": "dataset-initializer", "$patch": "replace"}


def _patch(pod):
    """A TrainJob's, in the name of a manager whose patch the copy does not get."""
    member = put({"name": "dataset-initializer"}, ("template", "spec", "template", "spec"), pod)
    path = ("trainingRuntimeSpec", "template", "spec", "replicatedJobs")
    return [put({"manager": labels.KUEUE_MANAGER}, path, [member])]


def stored(kind, runtime=RUNTIME):
    notes = {labels.BLUEPRINT: Runtimes().outline(runtime)} if kind == "TrainJob" else {}
    return example(kind, uid="uid", annotations=notes, creationTimestamp="2027-01-01T00:00:00Z")


def sizes(job):
    pod_sets = read_ask(KINDS.of(job), job).pod_sets
    return {each.name: (each.count, dict(each.requests)["cpu"] / 1000) for each in pod_sets}


def copy_of(job):
    counts = {each.name: each.count for each in KINDS.of(job).pod_templates(job)}
    pins = {name: Pin({"pool": name}, set()) for name in counts}
    plan = CopyPlan("hub", "gke", 2, pins, counts, {name: [] for name in counts}, {})
    return held_copy(KINDS.of(job), job, plan)


@pytest.mark.parametrize("kind", OBJECTS)
def test_its_pod_sets_have_kueues_names_and_order(kind):
    assert list(sizes(stored(kind)).items()) == list(EXAMPLES[kind].pod_sets.items())


@pytest.mark.parametrize("kind", OBJECTS)
def test_a_copy_is_held_and_each_pod_set_is_pinned_and_marked(kind):
    job, its = stored(kind), KINDS.named(kind)
    before, copy = json.dumps(job), copy_of(job)
    assert json.dumps(job) == before
    assert is_held(copy, "uid")
    assert labels_of(copy).get(labels.QUEUE_NAME) in (None, "held-uid")
    assert copy["spec"]["replicas"] == 0 if its.gating else its.is_suspended(copy)
    for each in its.pod_templates(copy):
        assert each.template["spec"]["nodeSelector"] == {"pool": each.name}
        assert labels_of(each.template).get(labels.RUN) == (None if kind == "Job" else "uid.2")


def test_no_partition_keeps_a_stateful_sets_pods_at_its_held_template():
    job = put(
        stored("StatefulSet"), ("spec", "updateStrategy"), {"rollingUpdate": {"partition": 1}}
    )
    assert "updateStrategy" not in copy_of(job)["spec"]


@pytest.mark.parametrize("kind", OBJECTS)
def test_a_restored_hub_gets_the_job_back_from_its_started_copy(kind):
    job, its = stored(kind), KINDS.named(kind)
    copy = merge_patch(copy_of(job), {"metadata": {"uid": "copy", "creationTimestamp": "then"}})
    copy = merge_patch(copy, its.gating.release(copy, "default") if its.gating else {})
    back = original_of(its, copy, "default")
    assert (sizes(back), labels_of(back)) == (sizes(job), labels_of(job))
    assert not its.is_suspended(back)
    assert json.dumps(labels.RUN) not in json.dumps(back)


@pytest.mark.parametrize("kind", [k for k in OBJECTS if k not in ("Job", "TFJob", "PaddleJob")])
def test_any_spec_is_read_or_refused_with_a_path(kind):
    job = stored(kind)
    for junk in JUNK:
        for spec in (junk, *spoiled(job["spec"], junk)):
            try:
                read_ask(KINDS.named(kind), job | {"spec": spec})
            except FieldError as error:
                assert error.field.startswith("spec"), error


def test_a_train_job_that_is_not_refused_can_be_copied():
    """Its pod templates are a runtime's, so nothing else checks what it puts into them."""
    env = [{"name": "a", "value": "b"}]
    pod = {"initContainers": [{"name": "first", "env": env}], "volumes": [{"name": "v"}]}
    job = put(stored("TrainJob"), ("spec", "trainer", "env"), env)
    job = put(job, PATCHES, [_patch(pod)[0] | {"manager": "example.com/team"}])
    for junk in JUNK:
        for spec in spoiled(job["spec"], junk):
            try:
                read_ask(KINDS.of(job), job | {"spec": spec})
            except FieldError:
                continue
            assert is_held(copy_of(job | {"spec": spec}), "uid")


def test_any_status_of_a_declared_kind_is_mirrored():
    its, conditions = KINDS.named("Sweep"), [{"type": "Ready", "status": "True", "message": "m"}]
    status = {
        "phase": "Done",
        "runningPods": 1,
        "failed": 1,
        "message": "m",
        "conditions": conditions,
    }
    for junk in JUNK:
        for each in (junk, *spoiled(status, junk)):
            mirrored = its.status.mirrored({}, {"status": each}, 0, 0)
            assert its.result({"status": mirrored}) == its.result({"status": each})
            assert its.status.failed_pods(mirrored) == 0
            assert its.result({"status": its.status.failed(mirrored, "Why", "so", 0)}) == (
                False,
                "so",
            )


def test_a_huge_status_loses_its_largest_fields_and_keeps_its_result():
    copy = {"status": {"phase": "Done", "history": "x" * 2**20}}
    assert KINDS.named("Sweep").status.mirrored({}, copy, 0, 0) == {"phase": "Done"}


@pytest.mark.parametrize(
    ("kind", "path", "value", "error"),
    [
        ("JobSet", ("spec", "replicatedJobs"), [], "spec.replicatedJobs: has no pod template"),
        (
            "JobSet",
            ("spec", "replicatedJobs", 1, "replicas"),
            "2",
            "replicatedJobs[1].replicas: exp",
        ),
        ("JobSet", ("spec", "replicatedJobs", 1, "name"), "coordinator", "is also named"),
        ("JobSet", ("spec", "replicatedJobs", 1, "replicas"), 2**31 - 1, "more than a pod set"),
        ("TFJob", ("spec", "tfReplicaSpecs", "worker"), {}, "Specs.worker: is not one of Chief"),
        ("MPIJob", ("spec", "mpiReplicaSpecs", "Worker"), {}, "Worker.template: is required"),
        ("MPIJob", ("spec", "runPolicy"), {"suspend": "yes"}, "runPolicy.suspend: expected bool"),
        ("RayJob", (*GROUPS, 0, "groupName"), "head", "is also named 'head'"),
        ("RayJob", (*GROUPS, 0, "groupName"), "gpu_group", "must be a DNS label"),
        ("RayJob", ("spec", "clusterSelector"), {"a": "b"}, "spec.clusterSelector: such a job"),
        ("TrainJob", PATCHES, _patch({"containers": [SHRUNK]}), "*.resources: cannot be patched"),
        ("TrainJob", PATCHES, _patch({"containers": [DROPPED]}), "may hold no `$` directive"),
        ("TrainJob", ("spec", "trainer", "numNodes"), -1, "spec.trainer.numNodes: expected int"),
    ],
)
def test_a_mistake_is_named_by_its_path(kind, path, value, error):
    with pytest.raises(FieldError, match=re.escape(error)):
        sizes(put(stored(kind), path, value))


@pytest.mark.parametrize(
    ("group", "pods"),
    [({"replicas": None}, 0), ({"minReplicas": 3}, 3), ({"maxReplicas": 1, "numOfHosts": 4}, 4)],
)
def test_a_ray_group_is_charged_what_kuberay_would_run_and_its_copy_says_so(group, pods):
    job = stored("RayJob")
    job = put(job, (*GROUPS, 0), merge_patch(job["spec"][GROUPS[1]][GROUPS[2]][0], group))
    [copied] = copy_of(job)["spec"][GROUPS[1]][GROUPS[2]]
    assert sizes(job)["cpu"][0] == pods == copied["replicas"] * copied.get("numOfHosts", 1)


def test_a_ray_copy_has_no_autoscaler_and_always_has_start_parameters():
    cluster = {"enableInTreeAutoscaling": True, "headGroupSpec": {"rayStartParams": None}}
    job = merge_patch(stored("RayCluster"), {"spec": cluster})
    copy = copy_of(put(job, ("metadata", "annotations", labels.ELASTIC), "true"))
    assert "enableInTreeAutoscaling" not in copy["spec"]
    assert labels.ELASTIC not in copy["metadata"]["annotations"]
    assert copy["spec"]["headGroupSpec"]["rayStartParams"] == {}


@pytest.mark.parametrize(("mode", "head"), [("SidecarMode", 1.5), ("HTTPMode", 1)])
def test_a_ray_job_with_no_submitter_pod_is_not_charged_one(mode, head):
    job = put(stored("RayJob"), ("spec", "submissionMode"), mode)
    assert sizes(job) == {"head": (1, head), "cpu": (2, 2)}
    assert (
        len(copy_of(job)["spec"][GROUPS[1]]["headGroupSpec"]["template"]["spec"]["containers"]) == 1
    )


@pytest.mark.parametrize(
    ("deployment", "job", "succeeded"),
    [("Complete", "SUCCEEDED", True), ("Complete", "STOPPED", False), ("Running", "FAILED", None)],
)
def test_a_ray_job_succeeds_only_if_its_program_did(deployment, job, succeeded):
    status = {"jobDeploymentStatus": deployment, "jobStatus": job}
    result = KINDS.named("RayJob").result({"status": status})
    assert (result and result.succeeded) == succeeded


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_priority_that_the_hub_has_not_checked_does_not_reach_the_pods(kind):
    job = put(
        stored(kind), ("spec", "template", "metadata", "labels", labels.PRIORITY_CLASS), "top"
    )
    assert labels.PRIORITY_CLASS not in json.dumps(copy_of(job))


def test_a_train_jobs_copy_keeps_what_the_workers_own_patch_said_in_the_hubs():
    pinned = _patch({"nodeSelector": {"pool": "dataset-initializer"}})
    copy = copy_of(put(stored("TrainJob"), PATCHES, pinned))
    assert [each["manager"] for each in copy["spec"]["runtimePatches"]] == ["multikueue.dev/hub"]
    first = KINDS.of(copy).pod_templates(copy)[0]
    assert first.template["spec"]["nodeSelector"] == {"pool": "dataset-initializer"}


def test_an_elastic_pytorch_copy_gets_no_autoscaler():
    policy = {"maxReplicas": 8, "metrics": [{"type": "Resource"}]}
    copy = copy_of(put(stored("PyTorchJob"), ("spec", "elasticPolicy"), policy))
    assert copy["spec"]["elasticPolicy"] == {"maxReplicas": 8}


def test_a_runtimes_outline_follows_its_requests_and_not_its_images():
    container = ("spec", "template", "spec", "replicatedJobs", 0, *("template", "spec") * 2)
    container += ("containers", 0)
    outline = Runtimes().outline
    assert outline(put(RUNTIME, (*container, "image"), "newer")) == outline(RUNTIME)
    assert outline(put(RUNTIME, (*container, "resources"), {})) != outline(RUNTIME)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"suspend": "paused"}, "kinds[0]: its suspend is 'paused', and must be such as spec.a.b"),
        ({"suspend": "spec.a || true"}, "its suspend is"),
        ({"kind": "JobSet"}, "kinds[0]: there is already a kind JobSet"),
        ({"apiVersion": "apps/v1"}, "kinds[0].apiVersion: apps is not a group of CRDs"),
        ({"podSets": [{"name": "a"}]}, "kinds[0].podSets[0]: give either template or jobTemplate"),
        ({"failed": [{"in": ["No"]}]}, "kinds[0].failed[0]: give either a condition"),
        ({"suspended": "spec.paused"}, "kinds[0]: unknown field suspended"),
    ],
)
def test_a_mistake_in_a_declaration_stops_the_start(tmp_path, change, error):
    [document] = read_documents(DECLARATION)
    (file := tmp_path / "config.json").write_text(
        json.dumps({"kinds": [document["kinds"][0] | change]})
    )
    with pytest.raises(Problem, match=re.escape(error)):
        read_settings(Policy, file, environment={})


def test_the_manual_has_the_declaration_that_is_tested():
    manual = (DECLARATION.parents[3] / "docs/reference/kinds.md").read_text()
    assert DECLARATION.read_text().partition("\n")[2] in manual


_VALUES = st.recursive(
    st.integers(2, 4) | st.lists(st.integers(2, 4), max_size=2),
    lambda inner: st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)
_DOCUMENTS = st.dictionaries(st.sampled_from("abc"), _VALUES)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(_DOCUMENTS, _DOCUMENTS)
def test_the_patch_between_two_objects_turns_one_into_the_other(old, new):
    assert merge_patch(old, patch_between(old, new)) == new
    assert patch_between(new, new) == {}
