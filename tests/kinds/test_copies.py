"""What a worker does with each kind's copy: held, started by ticket, and evicted."""

from dataclasses import replace

import pytest

from multikueue.admission.quota.priorities import Priority
from multikueue.dispatch import actions
from multikueue.dispatch.remote.copies import CopyPlan
from multikueue.dispatch.remote.tickets import TicketPlan
from multikueue.hub.workers.calls import call
from multikueue.model.conditions import is_true
from multikueue.model.errors import Problem
from multikueue.model.objects import dig, key_of
from multikueue.model.resources import POD, WORKLOAD
from tests.hub.builders import HIGH
from tests.kinds.examples import EXAMPLES, KINDS
from tests.kinds.jobs import ADMITTED_KINDS, WORKER, new_team, running_pods, submit, until_empty
from tests.support.waiting import until

pytestmark = pytest.mark.long


async def stored(team, kind):
    """Its kind, itself as a hub with no quota for it stores it, and a plan for its copy."""
    job = await submit(team, kind)
    obj, its = await job.read(), KINDS.named(job.kind)
    await job.delete()
    counts = {each.name: each.count for each in its.pod_templates(obj)}
    obj["metadata"]["uid"] = f"of-{team.name}"
    patches = {name: [] for name in counts}
    return its, obj, CopyPlan("another-hub", WORKER, 1, {}, counts, patches, {}, "main")


async def test_no_held_copy_runs_even_where_there_is_a_default_queue(fleet):
    worker, team = fleet.clients[WORKER], await new_team(fleet, hub=0)
    for kind in ADMITTED_KINDS:
        its, job, plan = await stored(team, kind)
        await call(worker, actions.Prepare(WORKER, key_of(job), its, plan), job)
    await team.submit_locally(WORKER, "after-them", "100m")

    await running_pods(worker, team.name, 1, but_gated=True)
    workloads = await worker.items(WORKLOAD.path(team.name))
    [admitted] = (each for each in workloads if dig(each, "status", "admission"))
    assert key_of(admitted)[1].startswith("job-after-them")
    assert len(await worker.items(POD.path(team.name))) == 1 + 1 + EXAMPLES["PodGroup"].pods


@pytest.mark.parametrize("kind", ["JobSet", "PyTorchJob", "MPIJob", "RayJob", "RayService"])
async def test_a_copy_adopts_its_ticket(fleet, kind):
    worker, team = fleet.clients[WORKER], await new_team(fleet, hub=0)
    its, job, plan = await stored(team, kind)
    about = WORKER, key_of(job), its
    await call(
        worker, actions.Enter(*about, TicketPlan("t", plan, "main", Priority(0), False, False)), job
    )
    copy = (await call(worker, actions.Prepare(*about, plan), job)).copy
    await call(worker, actions.Start(*about, copy["metadata"]["uid"], "main", "t"), None)

    await running_pods(worker, team.name, EXAMPLES[kind].pods)
    [ticket] = await worker.items(WORKLOAD.path(team.name))
    assert key_of(ticket)[1] == "t" and not is_true(ticket, "Finished")
    await worker.delete(its.resource.path(*key_of(copy)))
    await until_empty(worker, team.name)


@pytest.mark.parametrize("kind", ["JobSet", "PodGroup", "Deployment", "StatefulSet"])
async def test_one_that_a_workers_native_preempts_runs_again_after_it(fleet, kind):
    worker, example = fleet.clients[WORKER], EXAMPLES[kind]
    team = await new_team(fleet, worker=example.cpus)
    job = await submit(team, kind)
    first = await running_pods(worker, team.name, example.pods)
    await job.until("Running")

    native = await team.submit_locally(WORKER, "urgent", "100m", priority=HIGH)
    await running_pods(worker, team.name, 1, but_gated=True)

    async def has_stopped():
        return (await job.summary())["state"] in ("Waiting", "Starting")

    await until(has_stopped)
    await worker.delete(KINDS.named("Job").resource.path(*key_of(native)))
    again = await running_pods(worker, team.name, example.pods)
    assert not {pod["metadata"]["uid"] for pod in first} & {pod["metadata"]["uid"] for pod in again}
    earlier = [(WORKER, "Preempted")] if kind == "PodGroup" else []
    await job.until_attempts(*earlier, (WORKER, "Running"))
    await job.delete()
    await until_empty(worker, team.name)


async def test_a_copy_is_not_taken_for_gone_when_only_its_version_is(fleet):
    served, about = KINDS.named("JobSet"), (WORKER, ("default", "absent"))
    reply = await call(fleet.clients[WORKER], actions.Inspect(*about, served, "uid", "a=b"), None)
    assert reply.copy is None
    retired = replace(served, resource=replace(served.resource, version="v1alpha1"))
    with pytest.raises(Problem, match=r"no longer serves jobset\.x-k8s\.io/v1alpha1"):
        await call(fleet.clients[WORKER], actions.Inspect(*about, retired, "uid", "a=b"), None)
