"""`multikueue agent`"""

from pathlib import Path
from typing import Annotated

import typer


def agent(
    kubeconfig: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="The cluster. Default: as kubectl, or the pod's own account."
        ),
    ] = None,
    install_crds: Annotated[
        bool,
        typer.Option(
            "--install-crds", help="Install or update the CRDs. Kueue's own are left as they are."
        ),
    ] = False,
    fair_sharing: Annotated[
        bool, typer.Option("--fair-sharing", help="Share borrowed quota by weight.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings in YAML. Flags override them.")
    ] = None,
) -> None:
    """Admit one cluster's jobs by quota, in place of Kueue."""
    import logging

    import uvloop

    from multikueue.agent.service import run_agent
    from multikueue.agent.settings import load_settings

    flags: dict[str, object] = {
        "kubeconfig": kubeconfig,
        "installCrds": install_crds or None,
        "fairSharing": {} if fair_sharing else None,
    }
    settings = load_settings(config, {name: x for name, x in flags.items() if x is not None})
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    uvloop.run(run_agent(settings))
