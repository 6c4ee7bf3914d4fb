"""A worker's pods, as the one copy that the dispatcher sees. No server is needed."""

from random import Random
from types import SimpleNamespace

import pytest

from multikueue.dispatch.actions import Delete
from multikueue.dispatch.attempts.ended_pods import keeping
from multikueue.dispatch.jobs.ask import read_ask
from multikueue.dispatch.jobs.job import Run
from multikueue.dispatch.remote.copies import original_of
from multikueue.hub.workers.pod_group_copies import Gatherer, copy_of
from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_group import POD_GROUP, role_of
from multikueue.model.kinds.gates import gated
from tests.dispatch.playing import Play

JOB = "team", "group"


def pod(name, phase="Running", *, going=False, copy="copy"):
    metadata = {"namespace": "team", "name": name}
    metadata |= {
        "creationTimestamp": "then",
        "labels": {labels.JOB_NAME: "group", labels.POD_GROUP: copy, labels.ORIGIN_UID: "job"},
        "annotations": {labels.POD_GROUP_SIZE: "2", labels.RETRIABLE: "false"},
    }
    metadata |= {"deletionTimestamp": "now"} if going else {}
    built = {"metadata": metadata, "spec": {"containers": [{}]}, "status": {"phase": phase}}
    return gated(built) if phase == "Pending" else built


def shown(*events):
    """Each event is a pod, or the name of one that has gone."""
    seen = []
    gatherer = Gatherer(lambda key, copy: seen.append(copy) if key == JOB else None)
    for version, each in enumerate(events, 1):
        is_gone = isinstance(each, str)
        name = each if is_gone else each["metadata"]["name"]
        gatherer.pod_changed(("team", name), None if is_gone else each)
        gatherer.reached(str(version))
    return seen


@pytest.mark.parametrize(
    ("pods", "runs", "broken", "succeeded"),
    [
        ((pod("a", "Pending"), pod("b", "Pending")), False, False, None),
        ((pod("a"), pod("b", "Pending")), True, False, None),
        ((pod("a"), pod("b", "Failed")), True, False, None),
        ((pod("a", "Succeeded"), pod("b", "Succeeded")), True, False, True),
        ((pod("a", "Succeeded"), pod("b", "Failed")), True, False, False),
        ((pod("a", "Succeeded"), pod("b", "Succeeded", going=True)), False, True, None),
        ((pod("a", "Failed"), pod("b", "Failed", going=True)), False, True, None),
        ((pod("a", "Succeeded"),), False, True, None),
    ],
)
def test_a_group_has_a_result_only_from_all_its_pods_and_none_deleted(
    pods, runs, broken, succeeded
):
    copy = shown(*pods)[-1]
    result = POD_GROUP.result(copy)
    assert (POD_GROUP.runs(copy, None), POD_GROUP.gating.is_broken(copy, None)) == (runs, broken)
    assert (result and result.succeeded) == succeeded


def test_pods_share_a_role_only_if_they_would_be_charged_alike():
    big, small = {"resources": {"requests": {"cpu": 2}}}, {}
    sidecar = {"restartPolicy": "Always"}
    specs = [
        {"containers": [big]},
        {"containers": [big, big]},
        {"containers": [big], "initContainers": [big]},
        {"containers": [big], "initContainers": [big | sidecar]},
        {"containers": [big], "initContainers": [big | sidecar, small]},
        {"containers": [big], "initContainers": [big, small | sidecar]},
    ]
    roles = [role_of(pod("a") | {"spec": spec}) for spec in specs]
    assert len(set(roles)) == len(specs)
    assert role_of(pod("b") | {"spec": {"containers": [big | {"image": "other"}]}}) == roles[0]


def test_its_version_rises_with_each_change_and_it_goes_with_its_last_pod():
    *copies, last = shown(pod("a"), pod("b"), "a", "b")
    assert [copy["metadata"]["resourceVersion"] for copy in copies] == ["1", "2", "3"]
    assert last is None


def test_the_pods_of_two_prepares_are_never_one_copy():
    seen = shown(pod("a", going=True, copy="old"), pod("b", copy="new"), "a")
    assert [copy and (copy["metadata"]["uid"], len(copy["members"])) for copy in seen] == [
        ("old", 1),
        None,
        ("new", 1),
        ("new", 1),
    ]


def test_what_any_pod_of_a_role_names_is_needed():
    def mounting(name):
        volumes = [{"configMap": {"name": name}}, {"persistentVolumeClaim": {"claimName": name}}]
        return pod(name) | {"spec": {"containers": [{}], "volumes": volumes}}

    ask = read_ask(POD_GROUP, shown(mounting("a"), mounting("b"))[-1])
    assert [each.count for each in ask.pod_sets] == [2]
    assert [each.name for each in ask.constraints.references] == ["a", "b", "a", "b"]


def test_a_restored_hub_gets_back_a_groups_failed_pods_too():
    back = original_of(POD_GROUP, shown(pod("a", "Failed"), pod("b"))[-1], "main")
    assert [each["metadata"]["name"] for each in back["spec"]["pods"]] == ["a", "b"]
    assert POD_GROUP.lack(back) is None


def test_a_pod_that_a_late_prepare_adds_while_the_others_are_deleted_is_deleted_too():
    play = Play()
    play.add_worker("a", gpus=1)
    first, both, late = shown(pod("a", "Pending"), pod("b", "Pending"), "a")
    play.dispatcher.workers.changed("a", POD_GROUP.resource, JOB, first)
    play.answer(Delete, "group")
    for copy in (both, late):
        play.dispatcher.workers.changed("a", POD_GROUP.resource, JOB, copy)
    play.answer(Delete, "group")
    play.dispatcher.workers.changed("a", POD_GROUP.resource, JOB, None)
    play.wait(60)
    assert not play.pending(Delete)


@pytest.mark.parametrize("seed", range(20))
def test_a_group_after_any_changes_is_as_if_its_pods_were_read_afresh(seed):
    random, events, latest = Random(seed), [pod("z")], {"z": pod("z")}
    for name in random.choices("abcde", k=40):
        if latest.pop(name, None) and random.random() < 0.3:
            events.append(name)
            continue
        phase = random.choice(("Pending", "Running", "Succeeded", "Failed"))
        latest[name] = pod(name, phase, going=random.random() < 0.2)
        events.append(latest[name])
    seen = shown(*events)
    assert seen[-1] == copy_of(latest.values(), str(len(events)))
    assert seen[0] == copy_of([pod("z")], "1")  # which later changes have left alone


def test_an_ended_pod_is_asked_to_stay_once_however_late_the_watch_shows_that():
    def copy(**versions):
        pods = [pod(name, "Succeeded") for name in versions]
        for each, (name, version) in zip(pods, versions.items(), strict=True):
            each["metadata"] |= {"uid": f"uid-{name}", "resourceVersion": version}
        return copy_of([*pods, pod("z")], "1")

    def asked(copy):
        request = keeping(job, run, "worker", copy)
        return request and request.pods

    job, run, first = SimpleNamespace(kind=POD_GROUP, key=JOB), Run("worker"), copy(a="1")
    assert [asked(first), asked(first), asked(copy(a="1"))] == [(("a", "uid-a"),), None, None]
    assert asked(copy(a="1", b="2")) == (("b", "uid-b"),)
    assert asked(copy(a="4", b="2")) == (("a", "uid-a"),), "someone took its finalizer off"
