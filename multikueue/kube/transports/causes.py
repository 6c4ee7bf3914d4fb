"""Why no answer came, in words that all transports use, and that quote no credential."""

import os
import ssl

CLOSED = "the connection closed"
SILENT = "no answer in time"
NOT_HTTP = "the answer is not HTTP"
UNTRUSTED = "certificate verify failed: "
AT_PROXY = "at its proxy: "
BAD_URL = "its address, or its proxy's, is not a valid http:// or https:// URL"


def in_words(cause: Exception) -> str:
    """For the system's errors, and time-outs."""
    if isinstance(cause, ssl.SSLCertVerificationError):
        return UNTRUSTED + cause.verify_message.rstrip(".")
    if isinstance(cause, ssl.SSLEOFError):
        return CLOSED
    if isinstance(cause, ConnectionError):  # asyncio's own text is "Connect call failed", or none
        return os.strerror(cause.errno) if cause.errno else CLOSED
    return getattr(cause, "strerror", None) or str(cause) or SILENT
