"""The options that commands share. Those of the hub's clients are spelled as kubectl's are."""

from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import click

from multikueue.cli import completion
from multikueue.cli.formats import Format, ManifestFormat
from multikueue.cli.help_pages import option

if TYPE_CHECKING:
    from multikueue.cli.client import connection

Work: TypeAlias = "connection.Command"
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

CONNECTION = "Connection"
_CONNECTION_FLAGS = ("--kubeconfig", "--context", "--namespace", "-n")

# These let the shell complete a path. What is wrong with it is said by the code that opens it.
PATH = click.Path(readable=False, path_type=Path)
PATH_AS_TYPED = click.Path(readable=False, allow_dash=True)


def one_of(choices: type[StrEnum]) -> "click.Choice[StrEnum]":
    return click.Choice(choices, case_sensitive=False)  # which goes by the members' names


def output_as(default: StrEnum, meaning: str) -> Decorator:
    choices = one_of(type(default))
    return option("--output", "-o", type=choices, default=default, help=meaning)


output = output_as(Format.TEXT, "How to print it.")
manifest_output = output_as(ManifestFormat.YAML, "How to print them.")
cluster = click.argument(
    "name",
    metavar="CLUSTER",
    help="As `multikueue top` names it.",
    shell_complete=completion.clusters,
)
namespace = option(
    "--namespace",
    "-n",
    metavar="NAME",
    help="Default: the context's.",
    heading=CONNECTION,
    shell_complete=completion.namespaces,
)


def kubeconfig(
    name: str = "--kubeconfig",
    meaning: str = "The hub's kubeconfig. Default: $KUBECONFIG, then ~/.kube/config.",
    heading: str = CONNECTION,
) -> Decorator:
    return option(name, metavar="FILE", type=PATH_AS_TYPED, help=meaning, heading=heading)


def context(
    name: str = "--context",
    meaning: str = "Default: the current context.",
    heading: str = CONNECTION,
) -> Decorator:
    return option(
        name, metavar="NAME", help=meaning, heading=heading, shell_complete=completion.contexts
    )


class Small(NamedTuple):
    """Work that starts sooner: see `client.small`.

    It may not use asyncio, and its first request must fail unless the server is a hub.
    """

    work: Work


def on_hub(prepare: Callable[..., "Work | Small"]) -> Callable[..., None]:
    """For a command that checks its options, and returns the work to do once connected.

    It adds --kubeconfig and --context, and takes their values and that of `namespace`.
    """

    @kubeconfig()
    @context()
    @wraps(prepare)
    def run(
        kubeconfig: str | None, context: str | None, namespace: str | None = None, **others: Any
    ) -> None:
        from multikueue.cli.client import connection, small
        from multikueue.kube.client import light

        if isinstance(work := prepare(**others), Small):
            small.run(kubeconfig, context, namespace, work.work)
        else:
            connection.run(kubeconfig, context, namespace, work, light)

    return run


config = option(
    "--config",
    metavar="FILE",
    type=PATH,
    envvar="MULTIKUEUE_CONFIG",
    show_envvar=True,
    help="Settings in YAML. MULTIKUEUE_* variables go over it, and flags over those.",
)
log_format = option("--log-format", metavar="FORMAT", help="logfmt, the default, or json.")
fair_sharing = option(
    "--fair-sharing/--no-fair-sharing", default=None, help="Share borrowed quota by weight."
)


def with_command_first(arguments: list[str], is_group: Callable[[str], bool]) -> list[str]:
    """kubectl also takes these flags before the command, as in `-n vision get`."""
    start = 0
    while start < len(arguments) and arguments[start].partition("=")[0] in _CONNECTION_FLAGS:
        start += 1 if "=" in arguments[start] else 2
    end = start + (2 if any(map(is_group, arguments[start : start + 1])) else 1)
    return [*arguments[start:end], *arguments[:start], *arguments[end:]]
