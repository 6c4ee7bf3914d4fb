"""The dispatcher's settings. Times are in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Policy:
    fair_sharing: bool = False
    keep_remote: float = 24 * 3600
    """How long a finished copy stays on its worker, so that its logs can be read."""
    worker_lost_timeout: float = 15 * 60
