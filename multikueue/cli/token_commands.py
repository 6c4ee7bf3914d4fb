"""`multikueue token ...`. Each command imports its work when it runs."""

from pathlib import Path

import click

from multikueue.cli import completion, options
from multikueue.cli.formats import Format, ManifestFormat
from multikueue.cli.help_pages import Group, flag, option
from multikueue.cli.options import PATH, Work, on_hub, one_of
from multikueue.model.access.roles import EVERY_NAMESPACE, USUAL_LIFETIME, Role
from multikueue.model.errors import Problem

token = Group("token", help="Let teams and programs sign in to the hub.")


@token.command()
@click.argument("name", help="Its user is token:NAME.")
@option("--role", required=True, type=one_of(Role), help="A submitter may also view.")
@option(
    "--namespace",
    "-n",
    "namespaces",
    multiple=True,
    metavar="NAME",
    help="Where it has that role. Repeat it for more. The first is its default.",
    shell_complete=completion.namespaces,
)
@flag("--all-namespaces", "-A", "everywhere", help="Also those that are made later.")
@option(
    "--expires",
    metavar="DURATION",
    default=USUAL_LIFETIME,
    show_default=True,
    help="How long it lasts.",
)
@option("--output", metavar="FILE", type=PATH, help="A new file to write, for you alone.")
@option(
    "-o",
    "form",
    type=one_of(ManifestFormat),
    default=ManifestFormat.YAML,
    help="The kubeconfig's format.",
)
@option("--server", metavar="URL", help="How its holder reaches the hub. Default: as you do.")
@on_hub
def create(
    name: str,
    role: Role,
    namespaces: tuple[str, ...],
    everywhere: bool,
    expires: str,
    output: Path | None,
    form: ManifestFormat,
    server: str | None,
) -> Work:
    """Make a token, and print a kubeconfig with it. The hub cannot show it again."""
    from multikueue.cli.client.fleet import tokens

    if str(output) in set(ManifestFormat):
        raise Problem(f"here --output names a file; for the format, write -o {output}")
    listed = [name.strip() for each in namespaces for name in each.split(",")]
    order = tokens.order(name, role, listed + [EVERY_NAMESPACE] * everywhere, expires, server)
    return lambda hub: tokens.create(hub, order, output, form)


@token.command("list")
@options.output
@on_hub
def list_tokens(output: Format) -> Work:
    """Show each token's role and expiry."""
    from multikueue.cli.client.fleet import tokens

    return lambda hub: tokens.show(hub, output)


@token.command()
@click.argument(
    "name", help="admin replaces the one in admin.kubeconfig.", shell_complete=completion.tokens
)
@flag("--yes", "-y", help="Do not ask about admin.")
@on_hub
def revoke(name: str, yes: bool) -> Work:
    """End a token at once, with its open watches and logs. Its jobs go on."""
    from multikueue.cli.client.fleet import tokens

    return lambda hub: tokens.revoke(hub, name, yes)
