"""Turns the stages that a change has completed into spans."""

import hashlib
import os

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator

from multikueue.dispatch.records import JobRecord
from multikueue.dispatch.stages import trace_of
from multikueue.model.objects import Object


class _ChosenIds(IdGenerator):
    """Ids come from the job, so that spans written by different leaders form one trace."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class SpanWriter:
    def __init__(self) -> None:
        self._ids = _ChosenIds()
        service = {"service.name": os.environ.get("OTEL_SERVICE_NAME", "multikueue-hub")}
        self._provider = TracerProvider(resource=Resource.create(service), id_generator=self._ids)
        self._provider.add_span_processor(BatchSpanProcessor(_exporter()))
        self._tracer = self._provider.get_tracer("multikueue")

    def close(self) -> None:
        self._provider.shutdown()

    def write(self, job: Object, before: JobRecord, after: JobRecord) -> None:
        meta = job["metadata"]
        about = {"k8s.namespace.name": meta["namespace"], "k8s.job.name": meta["name"]}
        written = {(s.attempt, s.name) for s in trace_of(meta["uid"], before).stages if s.end}
        traced = trace_of(meta["uid"], after)
        self._ids.trace_id = int(traced.trace_id, 16)
        root_id = _span_id(traced.trace_id, "job")
        sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
        root = trace.NonRecordingSpan(trace.SpanContext(self._ids.trace_id, root_id, True, sampled))
        for stage in traced.stages:
            if stage.end and (stage.attempt, stage.name) not in written:
                self._ids.span_id = _span_id(traced.trace_id, f"{stage.attempt}/{stage.name}")
                where = {"k8s.cluster.name": stage.cluster, "multikueue.attempt": stage.attempt}
                parent = trace.set_span_in_context(root)
                self._span(stage.name, parent, about | where, stage.start, stage.end)
        if after.finished_at and not before.finished_at:
            self._ids.span_id = root_id
            self._span("job", Context(), about, after.received_at, after.finished_at)

    def _span(self, name: str, parent: Context, about: Object, start: float, end: float) -> None:
        span = self._tracer.start_span(name, parent, attributes=about, start_time=int(start * 1e9))
        span.end(int(end * 1e9))


def _span_id(trace_id: str, name: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{trace_id}/{name}".encode(), digest_size=8).digest())


def _exporter() -> SpanExporter:
    general = os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    if os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", general) == "grpc":
        return over_grpc.OTLPSpanExporter()
    return over_http.OTLPSpanExporter()
