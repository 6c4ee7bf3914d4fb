"""`multikueue dashboard`"""

import click

from multikueue.cli.help_pages import command, option
from multikueue.cli.options import Work, on_hub


@command()
@option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    default=0,
    help="On 127.0.0.1. Default: 0, for any that is free.",
)
@option("--browser/--no-browser", default=True, help="Open it in your browser. Default: yes.")
@on_hub
def dashboard(port: int, browser: bool) -> Work:
    """Open the dashboard, signed in as your kubeconfig is, until Ctrl-C."""
    from multikueue.cli.client.fleet import dashboard_relay

    return lambda hub: dashboard_relay.serve(hub, port, browser)
