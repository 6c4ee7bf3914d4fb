"""`multikueue hub`"""

from pathlib import Path
from typing import Unpack

from multikueue.cli import etcd_options, options
from multikueue.cli.etcd_options import EtcdFlags, etcd_flags
from multikueue.cli.help_pages import command, option
from multikueue.cli.options import PATH


@command()
@options.config
@option(
    "--data-dir", metavar="DIR", type=PATH, help="For its certificates, its token and its own etcd."
)
@option("--listen", metavar="HOST:PORT", help="Default: 127.0.0.1:8443.")
@option(
    "--advertise",
    multiple=True,
    metavar="HOST",
    help="A name or address by which clients reach it.",
)
@option(
    "--worker",
    multiple=True,
    metavar="NAME=KUBECONFIG",
    help="A worker cluster. The first is preferred.",
)
@option(
    "--peer-host",
    metavar="HOST",
    help="How other replicas reach it. Default: the address in --listen, or its host name.",
)
@etcd_flags
@option("--etcd-quota", metavar="SIZE", help="The space for its own etcd. Default: 8Gi.")
@option(
    "--keep-remote", metavar="DURATION", help="How long a finished job's logs stay. Default: 24h."
)
@option(
    "--worker-lost-timeout",
    metavar="DURATION",
    help="How long a worker is silent before a job marked Move leaves. Default: 15m.",
)
@options.fair_sharing
@option(
    "--kubeconfig-dir", metavar="DIR", type=PATH, help="Where a MultiKueueCluster's Path may point."
)
@options.log_format
def hub(
    config: Path | None,
    data_dir: Path | None,
    listen: str | None,
    advertise: tuple[str, ...],
    worker: tuple[str, ...],
    peer_host: str | None,
    etcd_quota: str | None,
    keep_remote: str | None,
    worker_lost_timeout: str | None,
    fair_sharing: bool | None,
    kubeconfig_dir: Path | None,
    log_format: str | None,
    **etcd: Unpack[EtcdFlags],
) -> None:
    """Serve one queue for several clusters, through the Kubernetes API."""
    from multikueue.cli.running import run_service
    from multikueue.hub.service import run_hub
    from multikueue.hub.settings import HubSettings
    from multikueue.kube.files.settings_file import Override, read_settings

    flags = (
        Override("--data-dir", "dataDir", data_dir),
        Override("--listen", "listen", listen),
        Override("--advertise", "advertise", list(advertise) or None),
        Override("--worker", "workers", list(worker) or None),
        Override("--peer-host", "peerHost", peer_host),
        *etcd_options.overrides(etcd),
        Override("--etcd-quota", "etcd.quota", etcd_quota),
        Override("--keep-remote", "keepRemote", keep_remote),
        Override("--worker-lost-timeout", "workerLostTimeout", worker_lost_timeout),
        Override("--fair-sharing", "fairSharing", fair_sharing),
        Override("--kubeconfig-dir", "kubeconfigDir", kubeconfig_dir),
        Override("--log-format", "logFormat", log_format),
    )
    settings = read_settings(HubSettings, config, flags)
    run_service(lambda: run_hub(settings), settings.log_format)
