"""`multikueue dashboard`"""

from typing import Annotated

import typer

from multikueue.cli.options import Context, Kubeconfig


def dashboard(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 takes any that is free.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open it in your browser.")] = True,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Open the dashboard, signed in as your kubeconfig is, until Ctrl-C."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.fleet import dashboard_relay

    run(kubeconfig, context, None, lambda hub: dashboard_relay.serve(hub, port, browser))
