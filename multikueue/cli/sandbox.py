"""`multikueue sandbox`"""

from pathlib import Path

import click

from multikueue.cli.help_pages import command, flag, option


@command()
@option(
    "--dir",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep state and logs here, and carry on from them. Default: a temporary folder.",
)
@flag("--bare", help="Also a GPU cluster with no queues, for you to join.")
def sandbox(folder: Path | None, bare: bool) -> None:
    """Run a hub and three real control planes with simulated nodes, until Ctrl-C."""
    from multikueue.cli.client.console import PipeConsole
    from multikueue.cli.running import run_service
    from multikueue.sandbox.foreground import serve

    run_service(lambda: serve(folder, PipeConsole(highlight=False), with_bare=bare))
