"""A job's trace, as an OpenTelemetry collector receives it."""

import json
import secrets

import pytest

from multikueue.model import labels
from multikueue.model.resources import JOB
from multikueue.sandbox import launchers
from tests.hub.builders import job as job_manifest
from tests.hub.launch.test_races import busy_team, remove
from tests.hub.submitted import Submitted
from tests.support.commands import multikueue
from tests.support.waiting import until
from tests.telemetry.collector import over_grpc

STAGES = ["queue", "prepare", "commit", "start", "admit", "pods", "run"]
OUTCOME = "multikueue.outcome"


def client_span(flags="01"):
    """A trace's id, a span's id, and the `traceparent` for both."""
    trace_id, span_id = secrets.token_hex(16), secrets.token_hex(8)
    return trace_id, span_id, f"00-{trace_id}-{span_id}-{flags}"


async def test_one_trace_runs_from_the_client_to_the_result_across_a_change_of_leader(
    fleet, collector, tmp_path, monkeypatch
):
    team, (trace_id, caller, traceparent) = await fleet.team(aks=1), client_span()
    (file := tmp_path / "job.json").write_text(json.dumps(job_manifest("train")))
    with monkeypatch.context() as patch:
        patch.setenv("TRACEPARENT", traceparent)
        flags = "-n", team.name, "--kubeconfig", fleet.hub.kubeconfig
        assert (await multikueue("submit", file, *flags))[0] == 0
    job = Submitted(fleet, await fleet.hub.client.get(JOB.path(team.name, "train")))
    await collector.until_span(trace_id, "pods")

    await fleet.hub.process.kill()
    await fleet.hub.process.start()
    await job.finish()

    root, traced = await collector.until_span(trace_id, "job"), await job.trace()
    spans = {span.name: span for span in collector.of(trace_id)}
    assert traced["traceId"] == trace_id
    assert sorted(s.name for s in collector.of(trace_id)) == sorted(
        [*(stage["name"] for stage in traced["stages"]), "admission", "result", "job"]
    )
    assert {"queue", "prepare", "admit", "pods", "run"} <= spans.keys() & set(STAGES)
    about = {"k8s.namespace.name": team.name, "k8s.job.name": "train"}
    assert (root.parent, root.about, root.failed) == (caller, about | {OUTCOME: "Succeeded"}, False)
    for stage in traced["stages"]:
        span = spans[stage["name"]]
        assert (span.service, span.parent) == ("multikueue-hub", root.id)
        assert (span.about["k8s.cluster.name"], span.about["multikueue.attempt"]) == ("aks", 1)
        assert span.times == pytest.approx((stage["start"], stage["end"]), abs=1e-5)
    admission = spans["admission"]
    assert (admission.service, admission.parent) == ("multikueue-agent", spans["admit"].id)
    assert spans["prepare"].times[1] <= admission.times[0] <= admission.times[1]
    assert spans["run"].times[1] <= spans["result"].times[1] == root.times[1]


async def test_a_ticket_is_a_span_with_the_agents_admission_under_it(fleet, collector):
    team, (trace_id, _, traceparent) = await busy_team(fleet, "aks"), client_span()
    job = await team.submit(notes={labels.TRACEPARENT: traceparent})
    await job.until_tickets("aks")
    await remove(team, "aks", "running")
    await job.finish(succeed=False)

    root = await collector.until_span(trace_id, "job")
    ticket = await collector.until_span(trace_id, "ticket")
    assert (ticket.parent, ticket.about[OUTCOME]) == (root.id, "Won")
    assert (await collector.until_span(trace_id, "admission")).parent == ticket.id
    assert (root.failed, root.about[OUTCOME]) == (True, "Failed")


async def test_a_copy_that_the_worker_refuses_is_a_failed_span(fleet, collector):
    team = await fleet.team(aks=1)
    await team.submit_locally("aks", "taken", marks={labels.QUEUE_NAME: None})
    job = await team.submit("taken")
    span = await collector.until_span((await job.trace())["traceId"], "prepare")
    assert (span.failed, span.about[OUTCOME]) == (True, "Refused")


async def test_deleting_a_job_ends_its_trace_unless_the_client_did_not_sample_it(
    tmp_path, monkeypatch
):
    shared_id, caller, shared = client_span()
    unsampled_id, _, unsampled = client_span("00")
    sent = {"unsampled": unsampled, "first": shared, "second": shared, "malformed": "00-xyz"}
    async with over_grpc() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        async with launchers.hub(tmp_path) as hub:
            for name, header in sent.items():
                made = await hub.client.request(
                    "POST", JOB.path("default"), job_manifest(name), headers={"traceparent": header}
                )
                await hub.client.delete(JOB.path("default", name))
            own_id = made["metadata"]["uid"].replace("-", "")
            await until(lambda: len(collector.of(own_id)) == 2)

    queue, root = collector.of(own_id)
    assert (queue.name, queue.parent) == ("queue", root.id)
    assert (root.name, root.parent, root.about[OUTCOME]) == ("job", "", "Deleted")
    assert collector.of(unsampled_id) == []
    assert len({span.id for span in collector.of(shared_id)}) == 4
    assert [s.parent for s in collector.of(shared_id) if s.name == "job"] == [caller, caller]
