"""`multikueue sandbox`"""

from pathlib import Path
from typing import Annotated

import typer


def sandbox(
    folder: Annotated[
        Path | None,
        typer.Option(
            "--dir",
            metavar="DIR",
            file_okay=False,
            help="Keep state and logs here, and carry on from them. Default: a temporary folder.",
        ),
    ] = None,
    bare: Annotated[
        bool, typer.Option("--bare", help="Also a GPU cluster with no queues, for you to join.")
    ] = False,
) -> None:
    """Run a hub and three real control planes with simulated nodes, until Ctrl-C."""
    from multikueue.cli.client.terminal import PipeConsole
    from multikueue.cli.running import run_service
    from multikueue.sandbox.foreground import serve

    run_service(lambda: serve(folder, PipeConsole(highlight=False), with_bare=bare))
