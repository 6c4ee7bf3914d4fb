"""A job's stages as OpenTelemetry spans, exported as the standard `OTEL_*` variables say."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from multikueue.dispatch.records import JobRecord
from multikueue.model.objects import Object

SpanSink = Callable[[Object, JobRecord, JobRecord], None]
"""Gets a job and its record before and after a committed change."""


@contextmanager
def open_telemetry() -> Iterator[SpanSink | None]:
    """None, at no cost to a job, unless an OTLP endpoint is set."""
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    if not any(map(os.environ.get, endpoints)) or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        yield None
        return
    from multikueue.hub.spans import SpanWriter

    writer = SpanWriter()
    try:
        yield writer.write
    finally:
        writer.close()
