"""What the hub's users see of kinds: names, mistakes, runtimes, and kinds that come and go."""

import pytest

from multikueue.model import labels
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds.builtin.trainer_runtimes import RUNTIME as NAMESPACED_RUNTIME
from multikueue.model.objects import key_of
from multikueue.model.paths import put
from multikueue.model.resources import EVENT, JOB, WORKLOAD
from multikueue.sandbox import launchers
from tests.hub.workers import ON_KUEUE
from tests.kinds.examples import EXAMPLES, KINDS, LATECOMER, RUNTIME, example
from tests.kinds.jobs import WORKER, Queued, end, let_hub_use, manifests, new_team, quota, submit
from tests.kinds.operators import install_crds
from tests.support.waiting import until

TWIN = {"metadata": {"name": "twin"}}


@pytest.fixture(scope="module")
async def idle_team(fleet):
    """It has no quota, so its jobs wait."""
    return await new_team(fleet, hub=0)


async def test_jobs_of_several_kinds_may_share_a_name(fleet, cli):
    team, hub = await new_team(fleet, hub=0), fleet.hub.client
    twins = [await submit(team, kind, TWIN) for kind in ("Job", "JobSet", "Sweep")]

    listed = (await cli("get", "twin", "-n", team.name)).splitlines()[1:]
    assert [line.split()[0] for line in listed] == ["twin", "jobset/twin", "sweep/twin"]
    choices = "several jobs are named twin: write job/twin or jobset/twin or sweep/twin"
    for command in ("explain", "cancel", "logs"):
        assert await cli.fails(command, "twin", "-n", team.name) == choices
    assert "4500m cpu" in await cli("explain", "jobsets.jobset.x-k8s.io/twin", "-n", team.name)
    for view in (WORKLOAD, EVENT):  # no page may end between the twins, as it is known by name
        pages = await fleet.kubectl.json("get", view.plural, "-n", team.name, "--chunk-size=1")
        names = [key_of(each) for each in pages["items"]]
        assert len(set(names)) == len(names) == len(await hub.items(view.path(team.name))) >= 3

    path = WORKLOAD.path(*key_of(await twins[1].workload()))
    await hub.patch(path, {"spec": {"active": False}})
    assert [(await each.summary())["state"] for each in twins] == [
        "Waiting",
        "Suspended",
        "Waiting",
    ]
    assert await cli("cancel", "sweep/twin", "-n", team.name) == "sweep/twin cancelled\n"
    assert (await cli.fails("get", "sweep/twin", "-n", team.name)).startswith("no sweep twin in")
    assert len(await hub.items(WORKLOAD.path(team.name))) == 2


_WORKER_POD = ("spec", "pytorchReplicaSpecs", "Worker", "template", "spec")


@pytest.mark.parametrize(
    ("kind", "path", "value", "said"),
    [
        ("JobSet", ("spec",), {}, "spec.replicatedJobs: is required"),
        ("PyTorchJob", (*_WORKER_POD, "containers", 0, "args"), [1], "args[0]: must be a string"),
        ("PyTorchJob", (*_WORKER_POD, "containers"), [], "Worker.template.spec.containers: needs"),
        ("RayJob", ("spec", "shutdownAfterJobFinishes"), False, "Finishes: must be true"),
        ("TrainJob", ("spec", "runtimeRef", "name"), "no", "spec.runtimeRef: no connected worker"),
        ("Deployment", ("spec", "replicas"), 0, "spec.replicas: must be at least 1"),
        ("StatefulSet", ("spec", "selector"), "app", "spec.selector: must be an object"),
        ("Job", ("spec", "completionMode"), "NonIndexed", "PerIndex: needs completionMode"),
    ],
)
async def test_a_mistake_is_refused_with_its_path(fleet, idle_team, kind, path, value, said):
    [obj] = manifests(kind)
    with pytest.raises(ApiError) as refusal:
        await fleet.hub.client.create(
            KINDS.of(obj).resource.path(idle_team.name), put(obj, path, value)
        )
    assert refusal.value.code == 422 and said in refusal.value.message


async def test_a_manifest_written_for_kueue_is_applied_twice_and_only_a_patch_holds_it(
    fleet, idle_team
):
    [obj] = manifests("MPIJob", {"spec": {"runPolicy": {"suspend": True}}})
    path = KINDS.of(obj).resource.path(idle_team.name, "allreduce")
    for _ in range(2):
        await fleet.kubectl("apply", "-n", idle_team.name, "-f", "-", stdin=obj)
    job = Queued(fleet, await fleet.hub.client.get(path))
    assert (await job.summary())["state"] == "Waiting"

    await fleet.hub.client.patch(path, {"spec": {"runPolicy": {"suspend": True}}})
    await job.until("Suspended", saying="spec.runPolicy.suspend is true")
    with pytest.raises(ApiError, match=r"Worker\.replicas: field is immutable"):
        await fleet.hub.client.patch(
            path, {"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 9}}}}
        )


async def test_a_train_job_waits_while_the_workers_runtime_gives_other_pods(fleet):
    team, worker = await new_team(fleet, hub=0), fleet.clients[WORKER]
    runtime = RUNTIME | NAMESPACED_RUNTIME.manifest("fetch-and-train", team.name)
    await worker.create(NAMESPACED_RUNTIME.path(team.name), runtime)
    own = {"spec": {"runtimeRef": {"kind": "TrainingRuntime"}}}
    own["metadata"] = {"annotations": {labels.BLUEPRINT: "not to be trusted"}}
    job = await until(lambda: submit(team, "TrainJob", own))
    path = NAMESPACED_RUNTIME.path(team.name, "fetch-and-train")

    await worker.patch(path, {"spec": {"mlPolicy": {"numNodes": 2}}})

    async def is_ruled_out():
        return "its TrainingRuntime fetch-and-train gives other pods" in str(await job.verdicts())

    await until(is_ruled_out)
    await team.edit_queue("hub", quota(100))
    assert (await job.summary())["state"] == "Waiting"
    await worker.patch(path, {"spec": {"mlPolicy": {"numNodes": 1}}})
    await job.until("Running")
    await job.delete()


@pytest.mark.long
async def test_an_indexed_jobs_failure_policy_is_followed_and_shown(fleet):
    job = await submit(await new_team(fleet), "Job", {"spec": {"completions": 2}})
    first, second = await job.pods(2)
    [container] = first["status"]["containerStatuses"]
    bad_input = container | {
        "ready": False,
        "started": False,
        "state": {"terminated": {"exitCode": 2}},
    }
    await end(fleet.clients[WORKER], [first], "Failed", containerStatuses=[bad_input])
    await end(fleet.clients[WORKER], [second])

    await job.until("Failed", saying="failed indexes")
    status = (await job.read())["status"]
    assert (status["failedIndexes"], status["completedIndexes"], status["failed"]) == ("0", "1", 1)


@pytest.mark.long
@pytest.mark.skipif(bool(ON_KUEUE), reason="Kueue admits no declared kind")
async def test_a_kind_goes_to_a_worker_once_that_serves_it_and_lets_the_hub_use_it(fleet):
    team, [obj] = await new_team(fleet), manifests("Sweep", LATECOMER.manifest("late"))
    job = Queued(fleet, await fleet.hub.client.create(LATECOMER.path(team.name), obj), LATECOMER)
    await job.until("Waiting", saying="it does not serve late.example.com/v1 Latecomer")
    await install_crds(fleet.clients[WORKER], [LATECOMER])
    await job.until("Waiting", saying="it does not let the hub list latecomers.late.example.com")
    await let_hub_use(fleet.workers[WORKER], LATECOMER)
    await job.until("Running", on=WORKER)


@pytest.mark.long
async def test_a_hub_that_no_longer_declares_a_stored_kind_stops_and_loses_nothing(
    settings, tmp_path
):
    sweeps = KINDS.named("Sweep").resource
    async with launchers.hub(tmp_path, flags=settings) as hub:
        made = await hub.client.create(
            sweeps.path("default"), example("Sweep", namespace="default")
        )
    with pytest.raises(Problem, match=r"etcd holds 1 of sweeps\.example\.com"):
        async with launchers.hub(tmp_path):
            pass
    async with launchers.hub(tmp_path, flags=settings) as hub:
        assert await hub.client.get(sweeps.path(*key_of(made))) == made
        await hub.client.delete(sweeps.path(*key_of(made)))
    async with launchers.hub(tmp_path) as hub:
        assert await hub.client.items(JOB.path()) == []


@pytest.mark.long
@pytest.mark.parametrize("kind", ["JobSet", "RayJob", "Pod", "Deployment"])
async def test_kubectl_and_the_cli_list_and_follow_its_pods(fleet, cli, kind):
    team = await new_team(fleet)
    job = await submit(team, kind)
    pods, there = await job.pods(EXAMPLES[kind].pods), ("-n", team.name)

    _, row = (await fleet.kubectl("get", "queued", *there)).splitlines()
    assert row.partition("/")[2].split()[:4] == [job.name, "Running", "main", WORKER]
    assert job.name in await fleet.kubectl("describe", f"{kind}/{job.name}", *there)
    listed = await fleet.kubectl("get", "pods", "-o", "name", *there)
    assert listed.split() == [f"pod/{key_of(pod)[1]}" for pod in pods]
    for following in (
        fleet.kubectl.running("logs", "-f", "-l", f"{labels.JOB_NAME}={job.name}", *there),
        cli.running("logs", "-f", f"{kind}/{job.name}", *there),
    ):
        async with following as process:
            for _ in pods:
                assert b"simulated pod started" in await process.stdout.readline()
    await job.delete()


async def test_a_try_at_scaling_gets_the_way_round(fleet, idle_team):
    job = await submit(idle_team, "Deployment")
    with pytest.raises(ApiError, match="to change the replicas, use kubectl replace --force"):
        await fleet.hub.client.patch(f"{job.path}/scale", {"spec": {"replicas": 1}})
    await job.delete()
