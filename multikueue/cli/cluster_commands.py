"""`multikueue cluster`, and its commands that join a worker. Each imports its work when it runs."""

from typing import Annotated

import typer

from multikueue.cli import completion, mode_commands
from multikueue.cli.options import (
    Cluster,
    Context,
    Format,
    Kubeconfig,
    ManifestFormat,
    ManifestOutput,
    Output,
)
from multikueue.model.errors import Problem

_Namespaces = Annotated[
    list[str] | None,
    typer.Option("--namespace", "-n", metavar="NAME", help="Let the hub into only these."),
]
_Account = Annotated[
    str | None, typer.Option(metavar="NAME", help="One for each hub. Default: multikueue-hub.")
]
_CheckSecrets = Annotated[
    bool | None,
    typer.Option(
        "--check-secrets/--no-check-secrets",
        help="Let the hub list Secrets, to send no job where its own are missing. Default: no.",
    ),
]

cluster = typer.Typer(name="cluster", help="Add and check workers, or take them out of use.")


@cluster.command()
def add(
    name: Annotated[
        str | None, typer.Argument(metavar="CLUSTER", help="Default: the context's name.")
    ] = None,
    context: Annotated[
        str | None, typer.Option(metavar="NAME", help="An administrator's, on the worker.")
    ] = None,
    kubeconfig: Annotated[
        str | None, typer.Option(metavar="FILE", help="The worker's. Default: as kubectl.")
    ] = None,
    namespace: _Namespaces = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="The default for a new worker.")
    ] = False,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="If the hub reaches it at another URL.")
    ] = None,
    bootstrap: Annotated[
        bool, typer.Option("--bootstrap", help="Also create there what `bootstrap` would print.")
    ] = False,
    account: _Account = None,
    check_secrets: _CheckSecrets = None,
    hub_kubeconfig: Kubeconfig = None,
    hub_context: Context = None,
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
def role(
    namespace: _Namespaces = None,
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Grant it to this user, and make no account.")
    ] = None,
    account: _Account = None,
    check_secrets: _CheckSecrets = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(metavar="PLURAL.GROUP", help="A kind that the hub's settings declare."),
    ] = None,
    output: ManifestOutput = ManifestFormat.YAML,
) -> None:
    """Print the account and the roles that `add` would make on a worker."""
    from multikueue.cli.client.clusters.checking import show_manifests
    from multikueue.cli.client.connection import check_name
    from multikueue.model.access.worker_role import ACCOUNT, declared_kind, grants, own_account

    account = check_name(account or ACCOUNT, "service account")
    kinds = [declared_kind(name) for name in kind or ()]
    roles = grants(account, _namespaces(namespace), user, secrets=bool(check_secrets), kinds=kinds)
    show_manifests(roles if user else [*own_account(account), *roles], output)


def _namespaces(flags: list[str] | None) -> frozenset[str]:
    from multikueue.cli.client.connection import check_name

    names = (name for flag in flags or () for name in flag.split(","))
    return frozenset(check_name(name.strip(), "namespace") for name in names)


@cluster.command()
def check(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CLUSTER...", help="Default: all.", autocompletion=completion.clusters
        ),
    ] = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Name each permission, CRD and queue that the hub misses on its workers, with the fix."""
    from multikueue.cli.client.clusters import checking
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: checking.check(hub, names or (), output))


@cluster.command()
def bootstrap(
    name: Cluster,
    output: ManifestOutput = ManifestFormat.YAML,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print the namespaces and queues that a worker needs, to match the hub."""
    from multikueue.cli.client.clusters import checking
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: checking.bootstrap(hub, name, output))


@cluster.command("import")
def import_queues(
    everything: Annotated[
        bool, typer.Option("--all", help="Also the ClusterQueues and Cohorts that the hub has.")
    ] = False,
    output: ManifestOutput = ManifestFormat.YAML,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print the queues that the hub needs, to match its workers, with the sum of their quota."""
    from multikueue.cli.client.clusters import checking
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: checking.import_queues(hub, everything, output))


for command in mode_commands.COMMANDS:
    cluster.command()(command)
