"""Why no answer came, in words that all transports use, and that quote no credential."""

import os

CLOSED = "the connection closed"
SILENT = "no answer in time"
NOT_HTTP = "the answer is not HTTP"
AT_PROXY = "at its proxy: "
BAD_URL = "its address, or its proxy's, is not a valid http:// or https:// URL"


def in_words(cause: Exception) -> str:
    """For the system's errors, and time-outs."""
    if isinstance(cause, ConnectionError) and cause.errno:
        return os.strerror(cause.errno)  # asyncio's own text is only "Connect call failed"
    return getattr(cause, "strerror", None) or str(cause) or SILENT
