"""Whether spans are sent, and how, as the standard `OTEL_*` variables say."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from multikueue.telemetry.spans import Spans


@contextmanager
def open_spans(service: str) -> Iterator[Spans | None]:
    """None, at no cost, unless the variables ask for OTLP."""
    if not _is_wanted():
        yield None
        return
    from multikueue.telemetry.otlp import OtlpSpans

    spans = OtlpSpans(service, _exporter_setting("PROTOCOL"), _exporter_setting("TIMEOUT"))
    try:
        yield spans
    finally:
        spans.close()


def _exporter_setting(name: str) -> str:
    """The one for traces comes before the general one. An empty variable counts as unset."""
    names = f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}"
    return next(filter(None, map(_setting, names)), "")


def _is_wanted() -> bool:
    if _setting("OTEL_SDK_DISABLED") == "true":
        return False
    if exporters := _setting("OTEL_TRACES_EXPORTER"):
        return "otlp" in map(str.strip, exporters.split(","))
    return bool(_exporter_setting("ENDPOINT"))


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
