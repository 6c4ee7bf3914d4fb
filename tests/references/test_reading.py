"""What the hub reads out of a job's manifest, and out of its pods' statuses."""

import random
from copy import deepcopy

import msgspec
import pytest

from multikueue.dispatch.attempts.remains import LOG_BYTES, LOG_LINES, kept_log, remains_of
from multikueue.dispatch.jobs.ask import read_ask
from multikueue.model import labels
from multikueue.model.paths import find, put
from multikueue.model.pods.references import Reference, digest_of, references_in
from multikueue.model.resources import CONFIG_MAP
from tests.kinds.examples import EXAMPLES, KINDS, RUNTIME, example


def named(*pods):
    found = references_in({"spec": {"containers": [{}]} | pod} for pod in pods)
    return [f"{each.resource.kind} {each.name}{'?' * each.optional}" for each in found]


def volume(**source):
    return {"volumes": [{"name": "v", **source}]}


X, MAYBE = {"name": "x"}, {"name": "x", "optional": True}


@pytest.mark.parametrize(
    ("pod", "expected"),
    [
        (volume(configMap=X), ["ConfigMap x"]),
        (volume(configMap=MAYBE), ["ConfigMap x?"]),
        (volume(secret={"secretName": "x", "optional": True}), ["Secret x?"]),
        (volume(persistentVolumeClaim={"claimName": "x"}), ["PersistentVolumeClaim x"]),
        (
            volume(
                projected={"sources": [{"secret": X}, {"configMap": MAYBE}, {"downwardAPI": {}}]}
            ),
            ["ConfigMap x?", "Secret x"],
        ),
        (volume(csi={"nodePublishSecretRef": X}), ["Secret x"]),
        (volume(azureFile={"secretName": "x"}), ["Secret x"]),
        (volume(cephfs={"secretRef": X}), ["Secret x"]),
        (volume(ephemeral={"volumeClaimTemplate": {}}), []),
        (volume(configMap={"name": "kube-root-ca.crt"}), []),
        ({"imagePullSecrets": [X, {"name": ""}]}, ["Secret x"]),
        ({"serviceAccountName": "x", "serviceAccount": "old"}, ["ServiceAccount x"]),
        ({"serviceAccount": "x"}, ["ServiceAccount x"]),
        ({"serviceAccountName": "default"}, []),
        ({"volumes": [None, 3, {"configMap": "x"}, {"secret": {"secretName": 7}}]}, []),
        ({"volumes": "x", "imagePullSecrets": ["x"], "serviceAccountName": ["x"]}, []),
    ],
)
def test_what_a_pod_names(pod, expected):
    assert named(pod) == expected


@pytest.mark.parametrize("group", ["containers", "initContainers"])
@pytest.mark.parametrize(
    ("container", "expected"),
    [
        ({"env": [{"value": "1"}, {"valueFrom": {"configMapKeyRef": X}}]}, "ConfigMap x"),
        ({"env": [{"valueFrom": {"secretKeyRef": MAYBE}}]}, "Secret x?"),
        ({"envFrom": [{"configMapRef": MAYBE}]}, "ConfigMap x?"),
        ({"envFrom": [{"secretRef": X}]}, "Secret x"),
    ],
)
def test_what_a_container_names(group, container, expected):
    assert named({group: [{}, container]}) == [expected]


def test_a_thing_is_optional_only_if_no_pod_set_needs_it():
    pods = volume(configMap=X), volume(configMap=MAYBE)
    assert named(*pods) == named(*reversed(pods)) == ["ConfigMap x"]


# The hub makes a job out of plain pods, so those are tried in `test_on_workers`.
@pytest.mark.parametrize("name", [each for each in EXAMPLES if each not in ("Pod", "PodGroup")])
def test_each_kind_asks_for_what_its_last_pod_set_names(name):
    job, kind = example(name), KINDS.named(name)
    if kind.blueprints:
        runtime = deepcopy(RUNTIME)
        member = runtime["spec"]["template"]["spec"]["replicatedJobs"][-1]
        member["template"]["spec"]["template"]["spec"] |= volume(configMap=X)
        job["metadata"]["annotations"] = {labels.BLUEPRINT: kind.blueprints.outline(runtime)}
    else:
        path = next(t.path for t in reversed(kind.pod_templates(job)) if find(job, t.path))
        job = put(job, (*path, "spec", "volumes"), volume(configMap=X)["volumes"])
    assert Reference(CONFIG_MAP, "x") in read_ask(kind, job).constraints.references


def test_a_claim_that_a_stateful_set_makes_itself_is_not_looked_for():
    pod = {"containers": [{}]} | volume(persistentVolumeClaim={"claimName": "x"})
    assert references_in([{"spec": pod}], ["other"]) and not references_in([{"spec": pod}], ["v"])


def test_a_digest_is_of_the_contents_alone():
    one = digest_of({"data": {"a": "1", "b": "2"}})
    assert one == digest_of({"metadata": X, "data": {"b": "2", "a": "1"}, "binaryData": {}})
    assert one != digest_of({"data": {"a": "1", "b": "2"}, "binaryData": {"c": "AA=="}})


def pod(name, phase, state, *, last=None, init=(), **status):
    main = {"name": "main", "state": state, "lastState": last or {}}
    status |= {"phase": phase, "containerStatuses": [main], "initContainerStatuses": init}
    spec = {"nodeName": f"node-of-{name}", "containers": [{"name": "main"}]}
    return {"metadata": {"name": name}, "spec": spec, "status": status}


def ended(code, at="2027-01-01T00:00:00Z", reason="Error"):
    return {"terminated": {"exitCode": code, "finishedAt": at, "reason": reason}}


def test_a_failure_is_put_down_to_the_first_pod_to_fail_and_a_stop_to_one_that_runs():
    pods = [
        pod("a", "Succeeded", ended(0)),
        pod("b", "Failed", ended(1, "2027-01-01T00:00:09Z")),
        pod("c", "Failed", ended(137, reason="OOMKilled")),
        pod("d", "Pending", {"waiting": {"reason": "ContainerCreating"}}),
        pod("e", "Running", {"running": {}}),
    ]
    failed = remains_of(pods, has_failed=True)
    assert (failed.node, failed.exit_code, failed.reason) == ("node-of-c", 137, "OOMKilled")
    assert remains_of(pods, has_failed=False).pod == "e"
    assert remains_of(pods[:1], has_failed=True).pod == ""


def test_an_init_container_a_restart_and_an_eviction_are_told_apart():
    def of(each):
        return remains_of([each], has_failed=True)

    assert of(pod("a", "Failed", {}, init=[{"name": "get", "state": ended(2)}])).container == "get"
    looping = of(pod("a", "Running", {"running": {}}, last=ended(3)))
    assert (looping.exit_code, looping.restarted, looping.is_running) == (3, True, False)
    evicted = of(pod("a", "Failed", {}, reason="Evicted", message="low on memory"))
    assert (evicted.exit_code, evicted.reason) == (None, "Evicted: low on memory")


def test_a_kept_log_is_the_end_of_the_log_and_is_small_when_stored():
    dice = random.Random(8)
    pieces = [b"\n", b"\x00", b"\xff", "é€".encode(), b"loss 0.1 ", b"\x01" * 900, b"x" * 900]
    for _ in range(200):
        kept = kept_log(b"".join(dice.choices(pieces, k=dice.randrange(200))) + b"the end\n")
        assert kept.endswith("the end") and kept.count("\n") < LOG_LINES
        assert len(kept.encode()) <= LOG_BYTES
        assert len(msgspec.json.encode(kept)) <= LOG_BYTES + LOG_LINES + 2
