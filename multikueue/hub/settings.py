"""How a hub is set up. `docs/reference/configuration.md` describes each setting."""

import os
from pathlib import Path

import msgspec

from multikueue.dispatch.policy import Count, Policy
from multikueue.host.etcd import DEFAULT_QUOTA, EtcdEndpoint
from multikueue.hub.auth.settings import OidcSettings
from multikueue.kube.files.setting_values import Address, Host, Size
from multikueue.model.decoding import Section
from multikueue.model.errors import FieldError
from multikueue.model.names import is_dns_subdomain
from multikueue.telemetry.logs import LogFormat


class EtcdSettings(Section, frozen=True):
    urls: tuple[str, ...] = ()
    """With none, the hub runs an etcd of its own."""
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    quota: Size | None = None

    def __post_init__(self) -> None:
        if (self.cert is None) != (self.key is None):
            raise ValueError("its cert and its key go together")
        if (self.ca or self.cert) and not self.urls:
            raise ValueError("its ca, cert and key need its urls, which --etcd gives")
        if self.quota is not None and self.urls:
            raise FieldError("etcd.quota", "is for the hub's own etcd; any other is asked for its")
        if not 2**22 <= self.own_quota <= 2**40:
            raise FieldError("etcd.quota", f"{self.quota} bytes is not between 4Mi and 1Ti")

    @property
    def endpoint(self) -> EtcdEndpoint | None:
        return EtcdEndpoint(self.urls, self.ca, self.cert, self.key) if self.urls else None

    @property
    def own_quota(self) -> int:
        return DEFAULT_QUOTA if self.quota is None else self.quota


class Limits(Section, frozen=True):
    waiting_jobs: Count = 1_000_000
    """For each namespace. Those that run count too, since any of them may wait again."""
    storage: Size | None = None
    """For each namespace. With none, a share of etcd's quota."""
    requests_per_second: Count = 1000
    """For each user."""
    watches: Count = 2000
    """For each user."""
    connections: Count = 10_000
    """For each replica."""

    def __post_init__(self) -> None:
        if self.storage is not None and self.storage < 2**20:
            raise FieldError("limits.storage", f"{self.storage} bytes is less than 1Mi")


class StoreSettings(Section, frozen=True):
    """For a command that works on the hub's etcd."""

    etcd: EtcdSettings = EtcdSettings()


class HubSettings(Policy, frozen=True, kw_only=True):
    data_dir: Path
    listen: Address = Address("127.0.0.1:8443")
    advertise: tuple[Host, ...] = ()
    """Other names and addresses by which clients reach it."""
    peer_host: Host | None = None
    """The name or address by which the other replicas reach it."""
    etcd: EtcdSettings = EtcdSettings()
    workers: dict[str, Path] = msgspec.field(default_factory=dict)
    """Each one's kubeconfig, in the order of preference."""
    kubeconfig_dir: Path = Path("/etc/multikueue/kubeconfigs")
    """The one folder that a MultiKueueCluster's `Path` may point into."""
    log_format: LogFormat = "logfmt"
    oidc: OidcSettings | None = None
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, path in self.workers.items():
            if not is_dns_subdomain(name):
                raise FieldError(f"workers[{name}]", "a worker needs a lower-case DNS name")
            if not os.path.isfile(path):  # noqa: PTH113 - it never raises, as `Path`'s can
                raise FieldError(f"workers[{name}]", f"there is no file {path}")
