"""Sends spans to a collector. It is slow to import, so only `open_spans` does."""

import logging
import os
import threading

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from multikueue.model.errors import Problem
from multikueue.telemetry.spans import Span, span_id

log = logging.getLogger(__name__)

# The SDK's own 5 s would all be lost with a leader that is killed.
_SEND_EVERY_MILLISECONDS = 200
# Its own 30 s, for a collector that is away, are all that Kubernetes gives a pod to stop.
_CLOSE_SECONDS = 2.0
_TIMEOUT_MILLISECONDS = 10_000
_SCOPE = InstrumentationScope("multikueue")


class OtlpSpans:
    def __init__(self, service: str, protocol: str, timeout: str) -> None:
        name = OTELResourceDetector().detect().attributes.get("service.name") or service
        self._resource = Resource.create({"service.name": name})
        delay = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else _SEND_EVERY_MILLISECONDS
        try:
            self._sampler = TracerProvider(resource=self._resource).sampler
            exporter = _exporter(protocol, timeout)
            self._batches = BatchSpanProcessor(exporter, schedule_delay_millis=delay)
        except Exception as error:  # the SDK's share no narrower base
            raise Problem(f"cannot send spans as the OTEL_* variables say: {error}") from error

    def close(self) -> None:
        closing = threading.Thread(target=self._batches.shutdown, daemon=True)
        closing.start()
        closing.join(_CLOSE_SECONDS)

    def root(self, trace_id: int, seed: str, parent: SpanContext | None) -> SpanContext:
        above = trace.set_span_in_context(trace.NonRecordingSpan(parent)) if parent else Context()
        # A ratio is judged by the id's low 64 bits, and in a UID the first two of those are fixed.
        drawn = trace_id if parent else span_id(seed)
        decision = self._sampler.should_sample(above, drawn, seed).decision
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


def _exporter(protocol: str, timeout: str) -> SpanExporter:
    # The standard gives it in milliseconds, and the SDK would read it as seconds.
    seconds = float(timeout or _TIMEOUT_MILLISECONDS) / 1000
    if protocol == "grpc":
        return over_grpc.OTLPSpanExporter(timeout=seconds)
    if protocol not in ("", "http/protobuf"):
        log.warning("spans are sent as http/protobuf, since %s is not offered", protocol)
    return over_http.OTLPSpanExporter(timeout=seconds)
