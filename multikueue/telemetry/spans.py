"""Spans that are written after the fact, with ids that any process can derive again."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from opentelemetry import trace
from opentelemetry.trace import SpanContext
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_W3C = TraceContextTextMapPropagator()
_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


@dataclass(frozen=True)
class Span:
    name: str
    context: SpanContext
    parent: SpanContext | None
    start: float
    end: float
    attributes: Mapping[str, str | int]
    failure: str | None = None


class Spans(Protocol):
    def root(self, trace_id: int, seed: str, parent: SpanContext | None) -> SpanContext:
        """The context of a span at which the configured sampler decides for all below it."""

    def write(self, span: Span) -> None: ...


@contextmanager
def open_spans(service: str) -> Iterator[Spans | None]:
    """As the standard `OTEL_*` variables say. None, at no cost, unless they name an endpoint."""
    if not any(map(os.environ.get, _ENDPOINTS)) or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        yield None
        return
    from multikueue.telemetry.otlp import OtlpSpans

    spans = OtlpSpans(service)
    try:
        yield spans
    finally:
        spans.close()


def span_id(seed: str) -> int:
    return int.from_bytes(hashlib.blake2b(seed.encode(), digest_size=8).digest())


def child_of(parent: SpanContext, seed: str) -> SpanContext:
    own_id = span_id(f"{parent.span_id}/{seed}")
    return SpanContext(parent.trace_id, own_id, is_remote=False, trace_flags=parent.trace_flags)


def from_traceparent(text: str | None) -> SpanContext | None:
    """None for one that is missing or malformed, which the standard says to ignore."""
    if not text:
        return None
    context = trace.get_current_span(_W3C.extract({"traceparent": text})).get_span_context()
    return context if context.is_valid else None


def to_traceparent(context: SpanContext) -> str:
    carrier: dict[str, str] = {}
    _W3C.inject(carrier, trace.set_span_in_context(trace.NonRecordingSpan(context)))
    return carrier["traceparent"]
