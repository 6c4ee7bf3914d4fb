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
    """As the standard `OTEL_*` variables say. None, at no cost, unless they ask for OTLP."""
    if not _is_wanted():
        yield None
        return
    from multikueue.telemetry.otlp import OtlpSpans

    spans = OtlpSpans(service)
    try:
        yield spans
    finally:
        spans.close()


def exporter_setting(name: str) -> str:
    """The one for traces comes before the general one. An empty variable counts as unset."""
    names = f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}"
    return next(filter(None, map(_setting, names)), "")


def _is_wanted() -> bool:
    if _setting("OTEL_SDK_DISABLED") == "true":
        return False
    if exporters := _setting("OTEL_TRACES_EXPORTER"):
        return "otlp" in map(str.strip, exporters.split(","))
    return bool(exporter_setting("ENDPOINT"))


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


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
