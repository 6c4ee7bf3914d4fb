"""How a hub is set up."""

from dataclasses import dataclass, field
from pathlib import Path

from multikueue.dispatch.policy import Policy
from multikueue.host.etcd import DEFAULT_QUOTA, EtcdEndpoint


@dataclass(frozen=True, kw_only=True)
class HubSettings:
    data_dir: Path
    host: str
    port: int
    advertised: tuple[str, ...] = ()
    """Other names and addresses by which clients reach it."""
    peer_host: str | None = None
    """The name or address by which the other replicas reach it."""
    etcd: EtcdEndpoint | None = None
    etcd_quota: int = DEFAULT_QUOTA
    """In bytes, for an etcd of its own."""
    workers: dict[str, Path] = field(default_factory=dict)
    kubeconfig_dir: Path
    """The one folder that a MultiKueueCluster's `Path` may point into."""
    policy: Policy = field(default_factory=Policy)
