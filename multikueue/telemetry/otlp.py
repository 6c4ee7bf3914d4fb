"""Sends spans to a collector. It is slow to import, so only `open_spans` does."""

import os

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from multikueue.telemetry.spans import Span, span_id

# The SDK's own 5 s would all be lost with a leader that is killed.
_SEND_EVERY_MILLISECONDS = 200
_SCOPE = InstrumentationScope("multikueue")


class OtlpSpans:
    def __init__(self, service: str) -> None:
        name = os.environ.get("OTEL_SERVICE_NAME", service)
        self._resource = Resource.create({"service.name": name})
        self._sampler = TracerProvider(resource=self._resource).sampler
        delay = None if "OTEL_BSP_SCHEDULE_DELAY" in os.environ else _SEND_EVERY_MILLISECONDS
        self._batches = BatchSpanProcessor(_exporter(), schedule_delay_millis=delay)

    def close(self) -> None:
        self._batches.shutdown()  # type: ignore[no-untyped-call]

    def root(self, trace_id: int, seed: str, parent: SpanContext | None) -> SpanContext:
        above = trace.set_span_in_context(trace.NonRecordingSpan(parent)) if parent else Context()
        decision = self._sampler.should_sample(above, trace_id, seed).decision
        is_sampled = decision is Decision.RECORD_AND_SAMPLE
        flags = TraceFlags(TraceFlags.SAMPLED if is_sampled else TraceFlags.DEFAULT)
        return SpanContext(trace_id, span_id(seed), is_remote=False, trace_flags=flags)

    def write(self, span: Span) -> None:
        """One that is not sampled is dropped."""
        failed = span.failure is not None
        finished = ReadableSpan(
            span.name,
            span.context,
            span.parent,
            self._resource,
            span.attributes,
            status=Status(StatusCode.ERROR, span.failure) if failed else Status(),
            start_time=int(span.start * 1e9),
            end_time=int(span.end * 1e9),
            instrumentation_scope=_SCOPE,
        )
        self._batches.on_end(finished)


def _exporter() -> SpanExporter:
    general = os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    if os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", general) == "grpc":
        return over_grpc.OTLPSpanExporter()
    return over_http.OTLPSpanExporter()
