"""How an agent is set up. `docs/reference/configuration.md` describes each setting."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from multikueue.agent.core.policy import Policy
from multikueue.kube.files.setting_values import Address, Host
from multikueue.model.decoding import Section
from multikueue.model.kueue.common import ShortName
from multikueue.telemetry.logs import LogFormat

NAME = "multikueue-agent"
"""Of its Lease, Secret, Service and webhook configuration, and the manager of its writes."""


class Webhook(Section, frozen=True):
    enabled: bool = True
    host: Host | None = None
    """The name or address by which the API server reaches this process."""
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None


class Settings(Policy, frozen=True):
    kubeconfig: Path | None = None
    install_crds: bool = False
    namespace: ShortName = "multikueue-system"
    lease_seconds: Annotated[int, Meta(ge=2, le=3600)] = 10
    concurrent_writes: Annotated[int, Meta(ge=1, le=1000)] = 16
    webhook: Webhook = Webhook()
    metrics_listen: Address | None = None
    log_format: LogFormat = "logfmt"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.colocation and not self.webhook.enabled:
            raise ValueError("colocation needs the webhook, which makes pods ask for lent capacity")
