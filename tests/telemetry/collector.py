"""An OTLP receiver, over HTTP or gRPC."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import grpc
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as services

from multikueue.host.ports import LOOPBACK
from tests.support.waiting import until


class Collector:
    def __init__(self):
        self.spans = []
        self.url = ""

    def of(self, trace_id):
        return [span for span in self.spans if span.trace_id == trace_id]

    async def until_span(self, trace_id, name):
        return await until(lambda: next((s for s in self.of(trace_id) if s.name == name), None))

    def receive(self, request):
        for batch in request.resource_spans:
            service = _attributes(batch.resource)["service.name"]
            self.spans += [_plain(s, service) for scope in batch.scope_spans for s in scope.spans]


@asynccontextmanager
async def over_http():
    async def export(request):
        assert request.path == "/v1/traces"
        collector.receive(messages.ExportTraceServiceRequest.FromString(await request.read()))
        return web.Response(content_type="application/x-protobuf")

    collector = Collector()
    async with RawTestServer(export, host=LOOPBACK) as server:
        collector.url = f"http://{LOOPBACK}:{server.port}"
        yield collector


@asynccontextmanager
async def over_grpc():
    class Service(services.TraceServiceServicer):
        async def Export(self, request, context):  # noqa: N802
            collector.receive(request)
            return messages.ExportTraceServiceResponse()

    collector, server = Collector(), grpc.aio.server()
    services.add_TraceServiceServicer_to_server(Service(), server)
    collector.url = f"http://{LOOPBACK}:{server.add_insecure_port(f'{LOOPBACK}:0')}"
    await server.start()
    try:
        yield collector
    finally:
        await server.stop(None)


def _plain(span, service):
    return SimpleNamespace(
        name=span.name,
        service=service,
        trace_id=span.trace_id.hex(),
        id=span.span_id.hex(),
        parent=span.parent_span_id.hex(),
        times=(span.start_time_unix_nano / 1e9, span.end_time_unix_nano / 1e9),
        about=_attributes(span),
        failed=span.status.code == span.status.STATUS_CODE_ERROR,
    )


def _attributes(owner):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in owner.attributes}
