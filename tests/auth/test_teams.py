"""What a team sees and does with kubectl and the command line, beside another team."""

import asyncio

import aiohttp
import pytest
import yaml

from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.dispatch.reports.job_reports import JOB_REPORTS
from multikueue.model.labels import SUBMITTED_BY
from multikueue.model.resources import MULTIKUEUE_CLUSTER, POD, WORKLOAD
from tests.auth.scene import OURS, THEIRS, WORKER
from tests.cli.command import saved
from tests.hub.builders import job, manifest
from tests.support.waiting import until


@pytest.fixture
def ours(scene):
    return scene["teams"][OURS]


async def explained(caller, submitted):
    return (await caller("GET", JOB_REPORTS.path(OURS, submitted.name, "explain"))).body


async def test_a_preempted_job_learns_only_the_uid_of_another_teams_preemptor(scene, ours):
    report, uid = await explained(ours, scene["borrower"]), scene["reclaimer"].uid
    assert f"preempted by job {uid} of another namespace" in report["attempts"][0]["message"]


async def test_explain_names_the_holders_of_quota_to_those_who_see_them(scene, ours):
    [limit] = (await explained(ours, scene["borrower"]))["limits"]
    assert limit.endswith(f"held by {OURS} (2), other queues (1)")
    [limit] = (await scene["borrower"].explain())["limits"]
    assert limit.endswith(f"held by {OURS} (2), {THEIRS} (1)")


async def test_a_workers_own_words_about_a_preemptor_are_not_passed_on(scene, ours, sandbox):
    assert THEIRS in str(await sandbox.workers[WORKER].client.items(WORKLOAD.path(OURS)))
    reason = (await explained(ours, scene["evicted"]))["summary"]["reason"]
    assert reason == f"cluster {WORKER}: it was preempted there"


async def test_a_teams_tree_is_its_queue_and_the_cohorts_above_it(ours):
    tree = (await ours("GET", FLEET.path("", FLEET_NAME, "tree"))).body
    cohort, own = tree["tenants"]
    assert (cohort["name"], own["name"]) == ("all", OURS)
    assert (cohort["running"], cohort["waiting"]) == (own["running"], own["waiting"]) == (2, 1)


async def test_why_a_worker_cannot_be_used_is_for_admins(scene, ours, hub):
    source = {"kubeConfig": {"locationType": "Secret", "location": THEIRS}}
    broken = manifest(MULTIKUEUE_CLUSTER, "broken", {"clusterSource": source})
    await hub.client.create(MULTIKUEUE_CLUSTER.path(), broken)
    top = FLEET.path("", FLEET_NAME, "top")

    async def admin_is_told():
        return THEIRS in str(await hub.client.get(top))

    try:
        await until(admin_is_told)
        for said in ((await ours("GET", top)).body, await explained(ours, scene["borrower"])):
            assert "the hub cannot use it" in str(said) and THEIRS not in str(said)
    finally:
        await hub.client.delete(MULTIKUEUE_CLUSTER.path(name="broken"))


async def test_another_teams_pod_is_not_found_by_a_selector_or_from_ones_own_namespace(scene, ours):
    _, [pod] = await scene["reclaimer"].running_pods()
    name, their_job = pod["metadata"]["name"], scene["reclaimer"].name
    for query in (
        {"labelSelector": f"job-name={their_job}"},
        {"fieldSelector": f"metadata.namespace={THEIRS}"},
        {"fieldSelector": f"metadata.name={name}"},
    ):
        assert (await ours("GET", POD.path(), **query)).body["items"] == []
    for path in (POD.path(OURS, name, "log"), POD.path(OURS, f"../../{THEIRS}/pods/{name}", "log")):
        assert (await ours("GET", path)).code == 404


async def test_kubectl_works_for_a_team(scene, ours):
    runner = f"job/{scene['runner'].name}"
    listed, described, log, refusal = await asyncio.gather(
        ours.kubectl("get", "jobs,pods,workloads,events,localqueues,namespaces", "-A", "-owide"),
        ours.kubectl("describe", "jobs", "-n", OURS),
        ours.kubectl("logs", "-n", OURS, runner),
        ours.kubectl.fails("delete", "jobs", "--all", "-n", THEIRS),
    )
    assert scene["borrower"].name in listed and THEIRS not in listed + described
    assert f"{SUBMITTED_BY}: token:{OURS}" in described
    assert log.strip()
    assert f'user "token:{OURS}" cannot list jobs.batch in namespace {THEIRS}' in refusal


async def test_revoking_a_token_cuts_the_log_that_it_follows(scene, callers, hub):
    viewer, (_, [pod]) = await callers.new("viewer", OURS), await scene["runner"].running_pods()
    path = POD.path(OURS, pod["metadata"]["name"], "log")
    async with viewer.session.get(path, params={"follow": "true"}) as log:
        assert await log.content.readline()
        await hub.client.delete(viewer.path)
        with pytest.raises(aiohttp.ClientPayloadError):
            await log.read()


async def test_each_command_works_or_says_whom_it_is_for(scene, cli):
    name, file = scene["runner"].name, saved(job(f"{OURS}-new", 100))
    reading = [("get",), ("get", "-A"), ("logs", name), ("explain", name), ("trace", name)]
    reading += [("trace",), ("tree",), ("top",)]
    submitting = [("submit", file), ("cancel", f"{OURS}-new")]
    on_a_worker = ("check", "bootstrap", "cordon", "uncordon", "drain", "declare-dead", "remove")
    running = [("cluster", verb, WORKER) for verb in on_a_worker]
    running += [("cluster", verb) for verb in ("import", "pause", "resume", "differences")]
    running += [("token", "list"), ("token", "revoke", OURS), ("token", "revoke", "admin", "-y")]
    running += [("token", "create", "more", "--role=admin"), ("get", "-n", "default")]
    running += [("drill", "--evacuate", WORKER)]
    for role, works, refused in (
        ("viewer", reading, [submitting[0], ("cancel", name)]),
        ("submitter", reading + submitting, running),
    ):
        cli.flags = ()
        await cli("token", "create", f"a-{role}", "--role", role, "-n", OURS, "--output", role)
        cli.flags = "--kubeconfig", role
        for command in works:
            assert (out := await cli(*command)).strip() and THEIRS not in out, command
        for command in refused:
            complaint = await cli.fails(*command)
            assert f'user "token:a-{role}" cannot' in complaint and "that is for" in complaint


async def test_no_credential_is_in_a_trace_or_on_a_worker(scene, collector, hub, sandbox):
    trace_id = (await scene["borrower"].trace())["traceId"]
    await until(lambda: collector.of(trace_id))
    seen = str(collector.spans) + str(await scene["runner"].copies()) + hub.process.log.read_text()
    [user] = yaml.safe_load(sandbox.workers[WORKER].plane.kubeconfig.read_text())["users"]
    for secret in (*user["user"].values(), *(each.token for each in scene["teams"].values())):
        assert secret[-30:] not in seen
