"""The options that commands share. Those of the hub's clients are spelled as kubectl's are."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from multikueue.cli import completion

_PANEL = "Connection"
_CONNECTION_FLAGS = ("--kubeconfig", "--context", "--namespace", "-n")


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class ManifestFormat(StrEnum):
    YAML = "yaml"
    JSON = "json"


Kubeconfig = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="The hub's kubeconfig. Default: $KUBECONFIG, then ~/.kube/config.",
        rich_help_panel=_PANEL,
    ),
]
Context = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Default: the current context.", rich_help_panel=_PANEL),
]
Cluster = Annotated[
    str,
    typer.Argument(
        metavar="CLUSTER", help="As `multikueue top` names it.", autocompletion=completion.clusters
    ),
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NAME",
        help="Default: the context's.",
        rich_help_panel=_PANEL,
        autocompletion=completion.namespaces,
    ),
]
Output = Annotated[Format, typer.Option("--output", "-o", help="How to print it.")]
ManifestOutput = Annotated[
    ManifestFormat, typer.Option("--output", "-o", help="How to print them.")
]

Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        envvar="MULTIKUEUE_CONFIG",
        help="Settings in YAML. MULTIKUEUE_* variables go over it, and flags over those.",
    ),
]
LogStyle = Annotated[
    str | None, typer.Option("--log-format", metavar="FORMAT", help="logfmt, the default, or json.")
]
FairSharing = Annotated[
    bool | None,
    typer.Option("--fair-sharing/--no-fair-sharing", help="Share borrowed quota by weight."),
]


def with_command_first(arguments: list[str], groups: list[str]) -> list[str]:
    """kubectl also takes these flags before the command, as in `-n vision get`."""
    start = 0
    while start < len(arguments) and arguments[start].partition("=")[0] in _CONNECTION_FLAGS:
        start += 1 if "=" in arguments[start] else 2
    end = start + (2 if set(arguments[start : start + 1]) & set(groups) else 1)
    return [*arguments[start:end], *arguments[:start], *arguments[end:]]
