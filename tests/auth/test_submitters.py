"""Who submitted a job, and what a submitter may not give it."""

import pytest

from multikueue.model import labels
from multikueue.model.labels import MAX_PRIORITY, SUBMITTED_BY
from multikueue.model.objects import annotations_of, key_of, merge_patch
from multikueue.model.resources import (
    JOB,
    NAMESPACE,
    POD,
    PRIORITY_CLASS,
    WORKLOAD,
    WORKLOAD_PRIORITY_CLASS,
)
from tests.api.builders import job
from tests.api.http import JSON_PATCH, MERGE
from tests.hub.builders import manifest
from tests.support.names import unique


def annotated(key, value):
    return {"metadata": {"annotations": {key: value}}}


@pytest.fixture
async def submitter(callers, ns):
    return await callers.new("submitter", ns)


@pytest.fixture
def new_class(hub):
    async def create(value, resource=WORKLOAD_PRIORITY_CLASS):
        await hub.client.create(resource.path(), manifest(resource, n := unique("c"), value=value))
        return n

    return create


async def test_no_one_can_forge_change_or_remove_a_jobs_submitter(submitter, callers, ns):
    forged, path = annotated(SUBMITTED_BY, "admin"), JOB.path(ns, "train")
    made = await submitter("POST", JOB.path(ns), merge_patch(job(ns), forged))
    assert annotations_of(made.body) == {SUBMITTED_BY: submitter.name}
    assert SUBMITTED_BY in made.headers["Warning"]
    for caller in (submitter, callers.admin()):
        for method, body, media in (
            ("PATCH", forged, MERGE),
            ("PATCH", annotated(SUBMITTED_BY, None), MERGE),
            ("PATCH", [{"op": "remove", "path": "/metadata/annotations"}], JSON_PATCH),
            ("PUT", job(ns), "application/json"),
        ):
            answer = await caller(method, path, body, media)
            assert annotations_of(answer.body) == {SUBMITTED_BY: submitter.name}


async def test_nor_a_pods(submitter, ns):
    spec, path = job(ns)["spec"]["template"]["spec"], POD.path(ns, "train")
    pod = merge_patch(annotated(SUBMITTED_BY, "admin"), manifest(POD, "train", spec))
    assert (await submitter("POST", POD.path(ns), pod)).code == 201
    assert (await submitter("PATCH", path, annotated(SUBMITTED_BY, "admin"), MERGE)).code == 422
    assert annotations_of((await submitter("GET", path)).body) == {SUBMITTED_BY: submitter.name}


async def test_a_namespace_limits_the_classes_that_its_submitters_name(
    submitter, callers, ns, new_class
):
    admin, low, high = callers.admin(), await new_class(10), await new_class(11)
    for_pods = await new_class(11, PRIORITY_CLASS)

    async def submit(caller, name, workload_class, pod_class=None):
        marks, pod = {labels.PRIORITY_CLASS: workload_class}, {"priorityClassName": pod_class}
        return (await caller("POST", JOB.path(ns), job(ns, name, labels=marks, pod=pod))).code

    assert await submit(submitter, "before", high) == 201
    assert await submit(submitter, "a", low, "system-node-critical") == 403
    assert await submit(submitter, "a", "not-yet-made") == 403
    limit = NAMESPACE.path(name=ns)
    refused = await admin("PATCH", limit, annotated(MAX_PRIORITY, "ten"), MERGE)
    assert MAX_PRIORITY in refused.field
    await admin("PATCH", limit, annotated(MAX_PRIORITY, "10"), MERGE)
    assert await submit(submitter, "a", high) == 403
    assert await submit(submitter, "a", low, for_pods) == 403
    assert await submit(submitter, "a", low) == 201
    assert await submit(admin, "urgent", high) == 201

    raised = {"metadata": {"labels": {labels.PRIORITY_CLASS: high}}}
    assert (await submitter("PATCH", JOB.path(ns, "a"), raised, MERGE)).code == 403
    held = {"spec": {"suspend": True}}
    assert (await submitter("PATCH", JOB.path(ns, "urgent"), held, MERGE)).code == 200


async def test_naming_no_class_does_not_get_round_the_limit(submitter, callers, ns, new_class):
    await callers.admin()("PATCH", NAMESPACE.path(name=ns), annotated(MAX_PRIORITY, "-1"), MERGE)
    refused = await submitter("POST", JOB.path(ns), job(ns))
    assert "cannot leave out the priority class: that gives 0" in refused.body["message"]
    marks = {labels.PRIORITY_CLASS: await new_class(-1)}
    assert (await submitter("POST", JOB.path(ns), job(ns, labels=marks))).code == 201
    dropped = {"metadata": {"labels": {labels.PRIORITY_CLASS: None}}}
    assert (await submitter("PATCH", JOB.path(ns, "train"), dropped, MERGE)).code == 403


async def test_a_submitter_sets_no_priority_above_its_jobs_class(submitter, callers, ns, new_class):
    marks = {labels.PRIORITY_CLASS: await new_class(10)}
    await submitter("POST", JOB.path(ns), job(ns, labels=marks))
    [workload] = (await submitter("GET", WORKLOAD.path(ns))).body["items"]
    path = WORKLOAD.path(*key_of(workload))
    for caller, version, priority, code in (
        (submitter, "v1beta2", 11, 403),
        (submitter, "v1beta1", 11, 403),
        (submitter, "v1beta2", -5, 200),
        (submitter, "v1beta2", 10, 200),
        (callers.admin(), "v1beta2", 99, 200),
        (submitter, "v1beta2", 50, 200),
        (submitter, "v1beta2", 51, 403),
    ):
        change = {"spec": {"priority": priority}}
        answer = await caller("PATCH", path.replace("v1beta2", version), change, MERGE)
        assert answer.code == code, (priority, answer.body)


async def test_a_sweep_goes_on_past_a_job_that_is_refused(submitter, ns, new_class, cli):
    sweep, allowed = {"sweep": "lr"}, {labels.PRIORITY_CLASS: await new_class(10)}
    await submitter("POST", JOB.path(ns), job(ns, "a", labels=sweep))
    await submitter("POST", JOB.path(ns), job(ns, "b", labels=sweep | allowed))
    flags = "--kubeconfig", str(submitter.kubeconfig), "-n", ns
    code, out, _ = await cli.run("reprioritize", "-l", "sweep=lr", "--to", "5", *flags)
    refused, changed = out.splitlines()
    assert (code, changed) == (1, "job/b changed")
    assert refused.startswith("job/a refused: ") and "cannot raise a priority to 5" in refused


async def test_a_viewers_bench_is_refused_and_has_nothing_to_clean_up(callers, ns, cli):
    flags = "--kubeconfig", str((await callers.new("viewer", ns)).kubeconfig), "-n", ns
    async with cli.running("bench", *flags) as process:
        [line] = (await process.communicate())[1].splitlines()
    assert process.returncode == 1 and b"cannot create jobs" in line


async def test_a_clusters_own_class_is_for_admins_even_if_the_hub_has_it(submitter, callers, ns):
    admin, name = callers.admin(), "system-cluster-critical"
    own = PRIORITY_CLASS.manifest(name, value=2_000_000_000)
    assert (await admin("POST", PRIORITY_CLASS.path(), own)).code == 201
    critical = job(ns, pod={"priorityClassName": name})
    codes = [(await each("POST", JOB.path(ns), critical)).code for each in (submitter, admin)]
    await admin("DELETE", PRIORITY_CLASS.path(name=name))
    assert codes == [403, 201]
