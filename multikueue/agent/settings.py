"""How an agent is set up: a YAML file, with flags over it."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from multikueue.agent.core.policy import Policy, Section
from multikueue.kube.settings_file import read_settings
from multikueue.model.kueue.common import ShortName
from multikueue.model.objects import Object

NAME = "multikueue-agent"
"""Of its Lease, Secret, Service and webhook configuration, and the manager of its writes."""


class Webhook(Section, frozen=True):
    enabled: bool = True
    host: Annotated[str, Meta(min_length=1)] | None = None
    """The name or address by which the API server reaches this process."""
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None


class Settings(Policy, frozen=True):
    kubeconfig: str | None = None
    install_crds: bool = False
    namespace: ShortName = "multikueue-system"
    lease_seconds: Annotated[int, Meta(ge=2, le=3600)] = 10
    concurrent_writes: Annotated[int, Meta(ge=1, le=1000)] = 16
    webhook: Webhook = Webhook()


def load_settings(file: Path | None, flags: Object) -> Settings:
    return read_settings(file, flags, Settings)
