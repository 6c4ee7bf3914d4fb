"""What `kubectl get -o yaml` printed on another cluster gives the job that was submitted there."""

import json
from dataclasses import replace

import pytest

from multikueue.agent.core.jobs.job_control import with_admission
from multikueue.agent.webhook.pod_rules import CHANGES
from multikueue.dispatch.remote.copies import CopyPlan, held_copy, start_patch
from multikueue.hub.api.rules import exports
from multikueue.model import labels
from multikueue.model.kinds.builtin.trainer_runtimes import Runtimes
from multikueue.model.objects import controller_of, labels_of, merge_patch
from multikueue.model.paths import put
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    CONFIG_MAP,
    JOB,
    NAMESPACE,
    POD,
    PRIORITY_CLASS,
)
from tests.api.builders import config_map, job, kueue
from tests.kinds.examples import KINDS, RUNTIME, example

PRINTED = {
    "metadata": {
        "uid": "7b1f6c1e-0000-4000-8000-000000000000",
        "resourceVersion": "918273",
        "generation": 3,
        "creationTimestamp": "2026-03-02T09:00:00Z",
        "managedFields": [{"manager": "kueue", "operation": "Update", "fieldsV1": {"f:spec": {}}}],
    },
    "status": {"conditions": [{"type": "Complete", "status": "True"}]},
}


def admitted(kind, obj, **flavor):
    def start(pod_set, template):
        part = {"name": pod_set, "flavors": {"cpu": "f"}}
        part |= {"topologyAssignment": {}} if "topologyName" in flavor else {}
        admission = {"clusterQueue": "team", "podSetAssignments": [part]}
        workload = {"metadata": {"name": "w"}, "spec": {}, "status": {"admission": admission}}
        return with_admission(workload, {("", "f"): {"spec": flavor}}, pod_set, template)

    return kind.edited(obj, start, labels.KUEUE_MANAGER)


def on_a_worker(obj, **flavor):
    """As the hub and then the agent leave it there."""
    kind = KINDS.of(obj)
    counts = {each.name: each.count for each in kind.pod_templates(obj)}
    plan = CopyPlan("another-hub", "gke", 2, {}, counts, {name: [] for name in counts}, {})
    plan = replace(plan, is_kept=False)
    copy = merge_patch(held_copy(kind, merge_patch(obj, PRINTED), plan), PRINTED)
    copy = merge_patch(copy, start_patch("uid", labels_of(obj)[labels.QUEUE_NAME], "ticket"))
    if kind.gating:
        return CHANGES[kind.resource](merge_patch(copy, kind.gating.release(copy, "default")))
    return put(admitted(kind, copy, **flavor), kind.suspend_path, False)


def essence(stored):
    """Without what each creation gets anew, and the variables that each attempt does."""

    def plain(pairs):
        kept = {key: value for key, value in pairs if not key.endswith("controller-uid")}
        if "env" in kept:
            kept["env"] = [x for x in kept["env"] if not x["name"].startswith("MULTIKUEUE_")]
        return {key: value for key, value in kept.items() if value not in (False, {}, [])}

    metadata = {key: stored["metadata"].get(key) for key in ("labels", "annotations")}
    parts = {"metadata": metadata, "spec": stored["spec"], "status": stored["status"]}
    return json.loads(json.dumps(parts), object_pairs_hook=plain)


@pytest.mark.parametrize(
    "kind", ["Job", "JobSet", "PyTorchJob", "MPIJob", "RayCluster", "Deployment", "StatefulSet"]
)
async def test_a_workers_copy_gives_the_job_that_it_was_made_from(http, ns, kind):
    written = example(kind, namespace=ns, labels={labels.QUEUE_NAME: "default"})
    path = KINDS.named(kind).resource.path(ns)
    clean, again = [
        await http("POST", path, x, dryRun="All") for x in (written, on_a_worker(written))
    ]
    assert again.code == 201, again.body
    assert essence(again.body) == essence(clean.body)
    assert "Warning" not in again.headers


def test_a_train_job_loses_the_patches_of_the_hub_and_of_admission():
    notes = {labels.BLUEPRINT: Runtimes().outline(RUNTIME)}
    written = example("TrainJob", annotations=notes, labels={labels.QUEUE_NAME: "default"})
    copy, kind = on_a_worker(written, nodeLabels={"pool": "a"}), KINDS.named("TrainJob")
    assert copy["spec"]["runtimePatches"]
    exports.undo_admission(kind, copy, kind.pod_templates(copy))
    assert "runtimePatches" not in copy["spec"]


@pytest.mark.parametrize("marks", ["labels", "annotations"])
async def test_the_copy_of_a_multikueue_manager_loses_its_marks(client, ns, marks):
    copy = job(ns, labels={"kueue.x-k8s.io/multikueue-origin": "multikueue"})
    copy = merge_patch(copy, {"metadata": {marks: {labels.PREBUILT_WORKLOAD: "job-train-1a2b3"}}})
    stored = await client.create(JOB.path(ns), admitted(KINDS[JOB], copy))
    assert labels_of(stored) == labels_of(job(ns))
    assert "kueue.x-k8s.io" not in json.dumps([stored["spec"], stored["metadata"]["annotations"]])


async def test_what_a_flavor_may_have_added_is_kept_with_a_warning(http, ns):
    copy = on_a_worker(job(ns), nodeLabels={"pool": "a"}, topologyName="racks")
    answer = await http("POST", JOB.path(ns), copy)
    pod, warning = answer.body["spec"]["template"]["spec"], answer.headers["Warning"]
    assert (pod["nodeSelector"], pod.get("schedulingGates")) == ({"pool": "a"}, None)
    assert "check them: spec.template.spec.nodeSelector" in warning
    assert labels.UNCONSTRAINED_TOPOLOGY in warning


async def test_a_pod_that_has_run_is_free_to_go_to_any_node(client, ns):
    written = example("Pod", namespace=ns)
    marks = {labels.MANAGED: "true", labels.CLUSTER_QUEUE_NAME: "team", labels.POD_SET: "main"}
    ran = merge_patch(written | {"status": {}}, PRINTED)
    ran = merge_patch(ran, {"metadata": {"labels": marks}, "spec": {"nodeName": "node-1"}})
    clean, again = [await client.create(POD.path(ns), x, {"dryRun": "All"}) for x in (written, ran)]
    assert essence(again) == essence(clean)


async def test_a_workers_pod_goes_back_to_the_group_that_it_was_submitted_in(client, ns):
    marks = {labels.HUB_ID: "another-hub", labels.ORIGIN_UID: "uid", labels.JOB_NAME: "learners"}
    copy = merge_patch(example("PodGroup", namespace=ns), PRINTED)
    copy = merge_patch(copy, {"metadata": {"labels": marks | {labels.POD_GROUP: "random"}}})
    stored = await client.create(POD.path(ns), copy)
    assert controller_of(stored)["name"] == labels_of(stored)[labels.POD_GROUP] == "learners"


async def test_a_delivered_config_map_can_be_created_again(client, ns):
    copy = config_map(ns, "code", **{labels.HUB_ID: "another-hub"})
    assert not labels_of(await client.create(CONFIG_MAP.path(ns), copy))


async def test_kueues_own_finalizer_gets_no_warning_and_any_other_does(http):
    for finalizer, warns in ((labels.IN_USE_FINALIZER, False), ("example.com/backup", True)):
        queue = merge_patch(kueue("ClusterQueue", metadata={"finalizers": [finalizer]}), PRINTED)
        answer = await http("POST", CLUSTER_QUEUE.path(), queue, dryRun="All")
        assert (answer.code, "Warning" in answer.headers) == (201, warns)


async def test_what_another_cluster_printed_can_be_applied_again_and_again(kubectl, client, ns):
    copy, namespace = on_a_worker(job(ns)), merge_patch(NAMESPACE.manifest(ns), PRINTED)
    for team in ("red", "blue"):
        items = [
            merge_patch(x, {"metadata": {"labels": {"team": team}}}) for x in (namespace, copy)
        ]
        await kubectl("apply", "-f-", stdin={"apiVersion": "v1", "kind": "List", "items": items})
    stored = await client.get(JOB.path(ns, "train"))
    assert labels_of(stored) == labels_of(job(ns)) | {"team": "blue"}
    assert "remove metadata.uid" in await kubectl.fails("replace", "-f-", stdin=copy)


async def test_a_key_with_no_value_is_empty_text_as_it_is_to_kubernetes(client, ns):
    package = config_map(ns, "code") | {"data": {"__init__.py": None}}
    assert (await client.create(CONFIG_MAP.path(ns), package))["data"] == {"__init__.py": ""}


async def test_a_clusters_own_priority_classes_apply_only_as_it_has_them(http, kubectl):
    for_nodes = PRIORITY_CLASS.manifest("system-node-critical", value=2_000_001_000)
    items = [for_nodes, PRIORITY_CLASS.manifest("system-cluster-critical", value=2_000_000_000)]
    printed = {"apiVersion": "v1", "kind": "List", "items": items}
    await kubectl("apply", "--dry-run=server", "-f", "-", stdin=printed)
    for field, wrong in (("globalDefault", True), ("value", 2_000_000_000)):
        answer = await http("POST", PRIORITY_CLASS.path(), for_nodes | {field: wrong})
        assert answer.field == field
