"""Each kind, from its example to its end."""

import pytest

from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.objects import dig, key_of, labels_of
from multikueue.model.quantity import to_nanos
from multikueue.model.resources import POD, WORKLOAD
from tests.hub.builders import HIGH
from tests.hub.workers import ON_KUEUE
from tests.kinds.examples import EXAMPLES, KINDS
from tests.kinds.jobs import (
    ADMITTED_KINDS,
    WORKER,
    end,
    manifests,
    new_team,
    resource_of,
    running_pods,
    submit,
    until_empty,
)
from tests.support.waiting import until

# Each of the others is handled as one of these is, but for its description.
_QUICK = ("JobSet", "JAXJob", "TrainJob", "RayJob", "PodGroup", "Deployment", "Sweep")


def each_kind(quick=()):
    cases = [pytest.param(k, marks=() if k in quick else pytest.mark.long) for k in ADMITTED_KINDS]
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
async def test_it_is_admitted_whole_mirrored_preempted_run_again_and_cleaned_up(fleet, cli, kind):
    example, worker = EXAMPLES[kind], fleet.clients[WORKER]
    team = await new_team(fleet, hub=example.cpus)
    job = await submit(team, kind)
    its = KINDS.named(job.kind)

    await job.until("Running", on=WORKER)
    pods = await job.pods(example.pods)
    assert attempts_in(await running_pods(worker, team.name, example.pods)) == {"1"}
    [theirs], ours = await worker.items(WORKLOAD.path(team.name)), charged(await job.workload())
    assert charged(theirs) == ours
    sizes = [(count, usage["cpu"] / count / 1e9) for count, usage in ours.values()]
    assert sorted(sizes) == sorted(example.pod_sets.values())

    async def is_mirrored():
        status = (await job.read())["status"]
        if its is POD_GROUP:
            for pod in pods:
                there = await worker.get(POD.path(*key_of(pod)))
                assert pod["status"]["containerStatuses"] == there["status"]["containerStatuses"]
        else:
            assert status.items() <= (await worker.get(job.path))["status"].items()
        return its.pods_ready(await job.read()) and status

    await until(is_mirrored)
    lines = (await cli("logs", job.name, "-n", team.name)).splitlines()
    assert {line.split()[0] for line in lines} == {f"[{key_of(pod)[1]}]" for pod in pods}

    # It leaves all the rest of the quota, and that is not enough.
    urgent = await team.submit(job.name if kind != "Job" else None, "100m", priority=HIGH)
    await job.until_attempts((WORKER, "Preempted"))
    assert not its.has_active_pods(await job.read())
    [pod] = await running_pods(worker, team.name, 1)
    assert labels_of(pod)["job-name"] == urgent.name
    await job.until("Waiting", saying="cpu")

    async def kept():
        return (await job.explain())["attempts"][0]["remains"]

    assert (await until(kept))["pod"] in {key_of(each)[1] for each in pods}

    await urgent.delete()
    await job.until_attempts((WORKER, "Preempted"), (WORKER, "Running"))
    pods = await running_pods(worker, team.name, example.pods)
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
async def test_a_workers_native_is_admitted_evicted_and_admitted_again(fleet, kind):
    if ON_KUEUE and kind == "PodGroup":
        pytest.skip("Kueue holds an evicted group's pods, by a finalizer, until they are replaced")
    example, worker = EXAMPLES[kind], fleet.clients[WORKER]
    team = await new_team(fleet, worker=example.cpus)

    async def create():
        paths = [resource_of(obj).path(team.name) for obj in manifests(kind)]
        return [await worker.create(*each) for each in zip(paths, manifests(kind), strict=True)]

    async def is_released():
        workloads = await worker.items(WORKLOAD.path(team.name))
        return not any(dig(workload, "status", "admission") for workload in workloads)

    made = await create()
    first = await running_pods(worker, team.name, example.pods)
    assert len({labels_of(pod)[labels.POD_SET] for pod in first}) == len(example.pod_sets)

    await team.edit_queue(WORKER, {"stopPolicy": "HoldAndDrain"})
    await running_pods(worker, team.name, 0, but_gated=True)
    await until(is_released)
    if made[0]["kind"] == POD.kind:  # nothing replaces these
        await until_empty(worker, team.name)
        made = await create()
    await team.edit_queue(WORKER, {"stopPolicy": "None"})
    await running_pods(worker, team.name, example.pods)
    for obj in made:
        await worker.delete(resource_of(obj).path(*key_of(obj)))
    await until_empty(worker, team.name)
