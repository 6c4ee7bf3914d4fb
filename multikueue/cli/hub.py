"""`multikueue hub`"""

from pathlib import Path
from typing import Annotated

import typer

from multikueue.cli import etcd_options
from multikueue.cli.options import Config, FairSharing, LogStyle


def hub(
    config: Config = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For its certificates, its token and its own etcd."),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Default: 127.0.0.1:8443.")
    ] = None,
    advertise: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST", help="A name or address by which clients reach it."),
    ] = None,
    worker: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=KUBECONFIG", help="A worker cluster. The first is preferred."),
    ] = None,
    peer_host: Annotated[
        str | None,
        typer.Option(
            metavar="HOST",
            help="How other replicas reach it. Default: the address in --listen, or its host name.",
        ),
    ] = None,
    etcd: etcd_options.Urls = None,
    etcd_ca: etcd_options.Ca = None,
    etcd_cert: etcd_options.Cert = None,
    etcd_key: etcd_options.Key = None,
    etcd_quota: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The space for its own etcd. Default: 8Gi.")
    ] = None,
    keep_remote: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="How long a finished job's logs stay. Default: 24h."),
    ] = None,
    worker_lost_timeout: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="How long a worker is silent before a job marked Move leaves. Default: 15m.",
        ),
    ] = None,
    fair_sharing: FairSharing = None,
    kubeconfig_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where a MultiKueueCluster's Path may point.")
    ] = None,
    log_format: LogStyle = None,
) -> None:
    """Serve one queue for several clusters, through the Kubernetes API."""
    from multikueue.cli.running import run_service
    from multikueue.hub.service import run_hub
    from multikueue.hub.settings import HubSettings
    from multikueue.kube.files.settings_file import Override, read_settings

    flags = (
        Override("--data-dir", "dataDir", data_dir),
        Override("--listen", "listen", listen),
        Override("--advertise", "advertise", advertise),
        Override("--worker", "workers", worker),
        Override("--peer-host", "peerHost", peer_host),
        *etcd_options.overrides(etcd, etcd_ca, etcd_cert, etcd_key),
        Override("--etcd-quota", "etcd.quota", etcd_quota),
        Override("--keep-remote", "keepRemote", keep_remote),
        Override("--worker-lost-timeout", "workerLostTimeout", worker_lost_timeout),
        Override("--fair-sharing", "fairSharing", fair_sharing),
        Override("--kubeconfig-dir", "kubeconfigDir", kubeconfig_dir),
        Override("--log-format", "logFormat", log_format),
    )
    settings = read_settings(HubSettings, config, flags)
    run_service(lambda: run_hub(settings), settings.log_format)
