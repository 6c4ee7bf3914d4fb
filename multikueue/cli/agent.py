"""`multikueue agent`"""

from pathlib import Path
from typing import Annotated

import typer

from multikueue.cli.interrupts import cleaning_up_at_ctrl_c
from multikueue.cli.options import Config, FairSharing, LogStyle


def agent(
    config: Config = None,
    kubeconfig: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The cluster. Default: as kubectl, or the pod's own account."
        ),
    ] = None,
    install_crds: Annotated[
        bool | None,
        typer.Option(
            "--install-crds", help="Install or update the CRDs. Kueue's own are left as they are."
        ),
    ] = None,
    fair_sharing: FairSharing = None,
    generate: Annotated[
        bool | None,
        typer.Option("--generate", help="Make flavors, a Topology and priorities from the nodes."),
    ] = None,
    generate_queue: Annotated[
        bool | None,
        typer.Option("--generate-queue", help="Also a ClusterQueue whose quota follows them."),
    ] = None,
    metrics_listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /metrics there, with no token.")
    ] = None,
    log_format: LogStyle = None,
) -> None:
    """Admit one cluster's jobs by quota, in place of Kueue."""
    import uvloop

    from multikueue.agent.service import run_agent
    from multikueue.agent.settings import Settings
    from multikueue.host.heap import keep_pauses_short
    from multikueue.kube.files.settings_file import Override, read_settings
    from multikueue.telemetry.logs import start_logging

    flags = (
        Override("--kubeconfig", "kubeconfig", kubeconfig),
        Override("--install-crds", "installCrds", install_crds),
        Override("--fair-sharing", "fairSharing", fair_sharing),
        Override("--generate", "generate", generate),
        Override("--generate-queue", "generate.queue", generate_queue),
        Override("--metrics-listen", "metricsListen", metrics_listen),
        Override("--log-format", "logFormat", log_format),
    )
    settings = read_settings(Settings, config, flags)
    start_logging(settings.log_format)
    keep_pauses_short()
    with cleaning_up_at_ctrl_c():
        uvloop.run(run_agent(settings))
