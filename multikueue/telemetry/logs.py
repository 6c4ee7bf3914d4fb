"""One structured line for each log record, with whatever was passed as `extra` among its fields."""

import logging
from typing import Literal

from structlog import processors
from structlog.stdlib import ExtraAdder, ProcessorFormatter
from structlog.typing import EventDict, Processor

from multikueue.model.text import printable

LogFormat = Literal["logfmt", "json"]


def start_logging(log_format: LogFormat) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(log_format))
    handler.addFilter(at_its_own_level)
    logging.basicConfig(level=logging.INFO, handlers=[handler])


def at_its_own_level(record: logging.LogRecord) -> bool:
    """An error is a fault in this process. Two libraries also log one where there is none."""
    if record.name.startswith("opentelemetry.exporter") and record.levelno > logging.WARNING:
        record.levelno, record.levelname = logging.WARNING, "WARNING"
    # If a connect is cancelled just as its handshake ends, uvloop still writes to it.
    error = record.exc_info[1] if record.exc_info else None
    is_late = isinstance(error, RuntimeError) and str(error).endswith("the handler is closed")
    return not (is_late and record.name == "asyncio" and "SSLProtocol" in record.getMessage())


def formatter(log_format: LogFormat) -> logging.Formatter:
    as_logfmt = processors.LogfmtRenderer(key_order=("time", "level", "msg"), bool_as_flag=False)
    rendering: list[Processor] = (
        [processors.JSONRenderer()] if log_format == "json" else [_as_printable, as_logfmt]
    )
    return ProcessorFormatter(
        foreign_pre_chain=[
            ExtraAdder(),
            processors.TimeStamper("iso", key="time"),
            processors.add_log_level,
            processors.format_exc_info,
            processors.EventRenamer("msg"),
        ],
        processors=[ProcessorFormatter.remove_processors_meta, *rendering],
    )


def _as_printable(_logger: object, _method: str, fields: EventDict) -> EventDict:
    """JSON escapes control characters, and logfmt leaves all but the newline as they are."""
    return {name: printable(x) if isinstance(x, str) else x for name, x in fields.items()}
