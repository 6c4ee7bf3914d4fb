"""Spans that are written after the fact, with ids that any process can derive again."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from opentelemetry import trace
from opentelemetry.trace import SpanContext
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_W3C = TraceContextTextMapPropagator()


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
