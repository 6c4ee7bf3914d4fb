"""`multikueue cluster`, and its commands that join a worker. Each imports its work when it runs."""

import click

from multikueue.cli import completion, mode_commands, options
from multikueue.cli.formats import Format, ManifestFormat
from multikueue.cli.help_pages import Group, flag, option
from multikueue.cli.options import Work, on_hub
from multikueue.model.errors import Problem

_WORKER = "The worker"

_only_in = option(
    "--namespace", "-n", multiple=True, metavar="NAME", help="Let the hub into only these."
)
_account = option("--account", metavar="NAME", help="One for each hub. Default: multikueue-hub.")
_check_secrets = option(
    "--check-secrets/--no-check-secrets",
    default=None,
    help="Let the hub list Secrets, to send no job where its own are missing. Default: no.",
)

cluster = Group("cluster", help="Add and check workers, or take them out of use.")


@cluster.command()
@click.argument("name", required=False, metavar="[CLUSTER]", help="Default: the context's name.")
@options.context(meaning="An administrator's, on the worker.", heading=_WORKER)
@options.kubeconfig(meaning="The worker's. Default: as kubectl.", heading=_WORKER)
@_only_in
@flag("--all-namespaces", "-A", help="The default for a new worker.")
@option("--server", metavar="URL", help="If the hub reaches it at another URL.")
@flag("--bootstrap", help="Also create there what `bootstrap` would print.")
@_account
@_check_secrets
@options.kubeconfig("--hub-kubeconfig")
@options.context("--hub-context")
def add(
    name: str | None,
    context: str | None,
    kubeconfig: str | None,
    namespace: tuple[str, ...],
    all_namespaces: bool,
    server: str | None,
    bootstrap: bool,
    account: str | None,
    check_secrets: bool | None,
    hub_kubeconfig: str | None,
    hub_context: str | None,
) -> None:
    """Give the hub an account on a worker, with the least that it needs, and register it."""
    from multikueue.cli.client.clusters import joining
    from multikueue.cli.client.connection import check_name, of_user, run

    if not (context or kubeconfig):
        raise Problem("name the worker with --context or --kubeconfig")
    if namespace and all_namespaces:
        raise Problem("--namespace and --all-namespaces do not go together")
    if server and not server.startswith("https://"):
        raise Problem("--server must start with https://")
    wish = joining.Wish(
        name and check_name(name, "cluster"),
        account,
        _namespaces(namespace),
        all_namespaces,
        server,
        check_secrets,
        bootstrap,
    )
    worker = of_user(kubeconfig, context)
    run(hub_kubeconfig, hub_context, None, lambda hub: joining.add(hub, worker, wish))


@cluster.command()
@_only_in
@option("--user", metavar="NAME", help="Grant it to this user, and make no account.")
@_account
@_check_secrets
@option(
    "--kind", multiple=True, metavar="PLURAL.GROUP", help="A kind that the hub's settings declare."
)
@options.manifest_output
def role(
    namespace: tuple[str, ...],
    user: str | None,
    account: str | None,
    check_secrets: bool | None,
    kind: tuple[str, ...],
    output: ManifestFormat,
) -> None:
    """Print the account and the roles that `add` would make on a worker."""
    from multikueue.cli.client.connection import check_name
    from multikueue.cli.client.manifest_output import show_manifests
    from multikueue.model.access.worker_role import ACCOUNT, declared_kind, grants, own_account

    account = check_name(account or ACCOUNT, "service account")
    kinds = [declared_kind(name) for name in kind]
    roles = grants(account, _namespaces(namespace), user, secrets=bool(check_secrets), kinds=kinds)
    show_manifests(roles if user else [*own_account(account), *roles], output)


def _namespaces(flags: tuple[str, ...]) -> frozenset[str]:
    from multikueue.cli.client.connection import check_name

    names = (name for each in flags for name in each.split(","))
    return frozenset(check_name(name.strip(), "namespace") for name in names)


@cluster.command()
@click.argument(
    "names",
    nargs=-1,
    metavar="[CLUSTER]...",
    help="Default: all.",
    shell_complete=completion.clusters,
)
@options.output
@on_hub
def check(names: tuple[str, ...], output: Format) -> Work:
    """Name each permission, CRD and queue that the hub misses on its workers, with the fix."""
    from multikueue.cli.client.clusters import checking

    return lambda hub: checking.check(hub, names, output)


@cluster.command()
@options.cluster
@options.manifest_output
@on_hub
def bootstrap(name: str, output: ManifestFormat) -> Work:
    """Print the namespaces and queues that a worker needs, to match the hub."""
    from multikueue.cli.client.clusters import proposals

    return lambda hub: proposals.bootstrap(hub, name, output)


@cluster.command("import")
@flag("--all", "everything", help="Also the ClusterQueues and Cohorts that the hub has.")
@options.manifest_output
@on_hub
def import_queues(everything: bool, output: ManifestFormat) -> Work:
    """Print the queues that the hub needs, to match its workers, with the sum of their quota."""
    from multikueue.cli.client.clusters import proposals

    return lambda hub: proposals.import_queues(hub, everything, output)


cluster.add_under("Taking workers out of use", *mode_commands.COMMANDS)
