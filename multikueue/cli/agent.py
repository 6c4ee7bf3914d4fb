"""`multikueue agent`"""

from pathlib import Path

from multikueue.cli import options
from multikueue.cli.help_pages import command, flag, option
from multikueue.cli.interrupts import cleaning_up_at_ctrl_c
from multikueue.cli.options import PATH


@command()
@options.config
@option(
    "--kubeconfig",
    metavar="FILE",
    type=PATH,
    help="The cluster. Default: as kubectl, or the pod's own account.",
)
@flag(
    "--install-crds",
    default=None,
    help="Install or update the CRDs. Kueue's own are left as they are.",
)
@options.fair_sharing
@flag("--generate", default=None, help="Make flavors, a Topology and priorities from the nodes.")
@flag("--generate-queue", default=None, help="Also a ClusterQueue whose quota follows them.")
@option("--metrics-listen", metavar="HOST:PORT", help="Serve /metrics there, with no token.")
@options.log_format
def agent(
    config: Path | None,
    kubeconfig: Path | None,
    install_crds: bool | None,
    fair_sharing: bool | None,
    generate: bool | None,
    generate_queue: bool | None,
    metrics_listen: str | None,
    log_format: str | None,
) -> None:
    """Admit one cluster's jobs by quota, in place of Kueue."""
    import uvloop

    from multikueue.agent.service import run_agent
    from multikueue.agent.settings import Settings
    from multikueue.host.heap import collect_regularly, keep_pauses_short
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

    async def serve() -> None:
        collect_regularly()
        await run_agent(settings)

    keep_pauses_short()
    with cleaning_up_at_ctrl_c():
        uvloop.run(serve())
