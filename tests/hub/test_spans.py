"""A job's stages, as an OpenTelemetry collector receives them."""

from contextlib import asynccontextmanager

import grpc
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as services

from multikueue.host.ports import LOOPBACK
from tests.support.waiting import until

STAGES = ["queue", "prepare", "commit", "start", "admit", "pods", "run"]


@asynccontextmanager
async def over_http(received):
    async def export(request):
        assert request.path == "/v1/traces"
        received.append(messages.ExportTraceServiceRequest.FromString(await request.read()))
        return web.Response(content_type="application/x-protobuf")

    async with RawTestServer(export, host=LOOPBACK) as server:
        yield server.port


@asynccontextmanager
async def over_grpc(received):
    class Collector(services.TraceServiceServicer):
        async def Export(self, request, context):  # noqa: N802
            received.append(request)
            return messages.ExportTraceServiceResponse()

    server = grpc.aio.server()
    services.add_TraceServiceServicer_to_server(Collector(), server)
    port = server.add_insecure_port(f"{LOOPBACK}:0")
    await server.start()
    try:
        yield port
    finally:
        await server.stop(None)


def attributes(owner):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in owner.attributes}


@pytest.mark.parametrize(
    ("protocol", "receiver"),
    [("http/protobuf", over_http), ("grpc", over_grpc)],
    ids=["http", "grpc"],
)
async def test_each_stage_arrives_once_as_a_span_of_the_jobs_trace(
    own_rig, stack, monkeypatch, protocol, receiver
):
    received = []
    port = await stack.enter_async_context(receiver(received))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{LOOPBACK}:{port}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
    rig = await own_rig()
    team = await rig.team(gke=1)
    job = await team.submit("train")

    async def is_ready():
        return (await job.read())["status"].get("ready")

    await until(is_ready)
    await job.finish()
    traced = await job.trace()

    def whole_trace():
        batches = [batch for request in received for batch in request.resource_spans]
        assert {attributes(b.resource)["service.name"] for b in batches} == {"multikueue-hub"}
        spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
        spans = [span for span in spans if span.trace_id.hex() == traced["traceId"]]
        assert [span.name for span in spans] == [*STAGES, "job"]
        return spans

    *spans, root = await until(whole_trace)
    about = {"k8s.namespace.name": team.name, "k8s.job.name": "train"}
    assert (root.parent_span_id, attributes(root)) == (b"", about)
    for span, stage in zip(spans, traced["stages"], strict=True):
        assert span.parent_span_id == root.span_id
        assert attributes(span) == about | {"k8s.cluster.name": "gke", "multikueue.attempt": 1}
        times = span.start_time_unix_nano / 1e9, span.end_time_unix_nano / 1e9
        assert times == pytest.approx((stage["start"], stage["end"]), abs=1e-5)
