"""Each kind, from its example to its end."""

import pytest

from multikueue.model import labels
from multikueue.model.objects import dig, key_of, labels_of
from multikueue.model.quantity import to_nanos
from multikueue.model.resources import POD, WORKLOAD
from tests.hub.builders import HIGH
from tests.hub.workers import ON_KUEUE
from tests.kinds.examples import EXAMPLES, KINDS
from tests.kinds.jobs import WORKER, end, manifests, new_team, running_pods, submit, until_empty
from tests.support.waiting import until

_KINDS = [kind for kind in EXAMPLES if not (ON_KUEUE and kind == "Sweep")]
# Each of the others is handled as one of these is, but for its description.
_QUICK = ("JobSet", "JAXJob", "TrainJob", "RayJob", "Sweep")


def each_kind(quick=()):
    cases = [pytest.param(k, marks=() if k in quick else pytest.mark.long) for k in _KINDS]
    return pytest.mark.parametrize("kind", cases)


def charged(workload):
    return {
        each["name"]: (each["count"], {r: to_nanos(q) for r, q in each["resourceUsage"].items()})
        for each in workload["status"]["admission"]["podSetAssignments"]
    }


def attempts_in(pods):
    containers = (pod["spec"]["containers"][0] for pod in pods)
    variables = (each for container in containers for each in container.get("env", ()))
    return {each["value"] for each in variables if each["name"] == "MULTIKUEUE_ATTEMPT"}


@each_kind(_QUICK)
async def test_it_is_admitted_whole_mirrored_preempted_run_again_and_cleaned_up(rig, cli, kind):
    example, worker = EXAMPLES[kind], rig.clients[WORKER]
    team = await new_team(rig, hub=example.cpus)
    job = await submit(team, kind)

    await job.until("Running", on=WORKER)
    pods = await job.pods(example.pods)
    assert attempts_in(pods) == {"1"}
    [theirs], ours = await worker.items(WORKLOAD.path(team.name)), charged(await job.workload())
    assert charged(theirs) == ours
    assert {
        name: (n, usage["cpu"] / n / 1e9) for name, (n, usage) in ours.items()
    } == example.pod_sets

    async def is_mirrored():
        status = (await job.read())["status"]
        assert status.items() <= (await worker.get(job.path))["status"].items()
        return KINDS.named(kind).pods_ready(await job.read()) and status

    await until(is_mirrored)
    lines = (await cli("logs", job.name, "-n", team.name)).splitlines()
    assert {line.split()[0] for line in lines} == {f"[{key_of(pod)[1]}]" for pod in pods}

    # It leaves all the rest of the quota, and that is not enough.
    urgent = await team.submit(job.name if kind != "Job" else None, "100m", priority=HIGH)
    await job.until_attempts((WORKER, "Preempted"))
    assert not KINDS.named(kind).has_active_pods(await job.read())
    [pod] = await running_pods(worker, team.name, 1)
    assert labels_of(pod)["job-name"] == urgent.name
    await job.until("Waiting", saying="cpu")

    await urgent.delete()
    await job.until_attempts((WORKER, "Preempted"), (WORKER, "Running"))
    pods = await job.pods(example.pods)
    assert attempts_in(pods) == {"2"}
    if example.ends:
        await end(worker, pods)
        if kind == "Job":  # its other two indexes
            await end(worker, await job.pods(example.pods))
        await job.until("Complete")
        await until_empty(worker, team.name)
    await job.delete()
    await until_empty(worker, team.name)


@each_kind()
async def test_a_workers_own_tenant_is_admitted_evicted_and_admitted_again(rig, kind):
    example, worker = EXAMPLES[kind], rig.clients[WORKER]
    team = await new_team(rig, worker=example.cpus)
    for obj in manifests(kind):
        made = await worker.create(KINDS.of(obj).resource.path(team.name), obj)
    first = await running_pods(worker, team.name, example.pods)
    assert {labels_of(pod)[labels.POD_SET] for pod in first} == example.pod_sets.keys()

    await team.edit_queue(WORKER, {"stopPolicy": "HoldAndDrain"})
    await running_pods(worker, team.name, 0)

    async def is_released():
        [workload] = await worker.items(WORKLOAD.path(team.name))
        return not dig(workload, "status", "admission")

    await until(is_released)
    await team.edit_queue(WORKER, {"stopPolicy": "None"})
    await running_pods(worker, team.name, example.pods)
    await worker.delete(KINDS.of(made).resource.path(*key_of(made)))
    await until_empty(worker, team.name)
    assert await worker.items(POD.path(team.name)) == []
