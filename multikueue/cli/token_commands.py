"""`multikueue token ...`. Each command imports its work when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from multikueue.cli import completion
from multikueue.cli.options import Context, Format, Kubeconfig, ManifestFormat, Output
from multikueue.model.access.roles import EVERY_NAMESPACE, USUAL_LIFETIME, Role
from multikueue.model.errors import Problem

token = typer.Typer(name="token", help="Let teams and programs sign in to the hub.")


@token.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Its user is token:NAME.")],
    role: Annotated[Role, typer.Option(help="A submitter may also view.")],
    namespaces: Annotated[
        list[str] | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME",
            help="Where it has that role. Repeat it for more. The first is its default.",
            autocompletion=completion.namespaces,
        ),
    ] = None,
    everywhere: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Also those that are made later.")
    ] = False,
    expires: Annotated[
        str, typer.Option(metavar="DURATION", help="How long it lasts.")
    ] = USUAL_LIFETIME,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file to write, for you alone.")
    ] = None,
    form: Annotated[
        ManifestFormat, typer.Option("-o", help="The kubeconfig's format.")
    ] = ManifestFormat.YAML,
    server: Annotated[
        str | None,
        typer.Option(metavar="URL", help="How its holder reaches the hub. Default: as you do."),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Make a token, and print a kubeconfig with it. The hub cannot show it again."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.fleet import tokens

    if str(output) in set(ManifestFormat):
        raise Problem(f"here --output names a file; for the format, write -o {output}")
    listed = [name.strip() for each in namespaces or () for name in each.split(",")]
    order = tokens.order(name, role, listed + [EVERY_NAMESPACE] * everywhere, expires, server)
    run(kubeconfig, context, None, lambda hub: tokens.create(hub, order, output, form))


@token.command("list")
def list_tokens(
    output: Output = Format.TEXT, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Show each token's role and expiry."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.fleet import tokens

    run(kubeconfig, context, None, lambda hub: tokens.show(hub, output))


@token.command()
def revoke(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="admin replaces the one in admin.kubeconfig.",
            autocompletion=completion.tokens,
        ),
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask about admin.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """End a token at once, with its open watches and logs. Its jobs go on."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.fleet import tokens

    run(kubeconfig, context, None, lambda hub: tokens.revoke(hub, name, yes))
