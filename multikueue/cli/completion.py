"""What the shell offers for a name. Typer itself completes commands, options and choices."""

from collections.abc import Callable

import typer

from multikueue.model import resources
from multikueue.model.resources import Resource

Completer = Callable[[typer.Context, str], list[str]]


def _names_of(resource: Resource) -> Completer:
    def complete(context: typer.Context, begun: str) -> list[str]:
        from multikueue.cli.client.suggestions import suggest

        return suggest(context.params, resource, begun)

    return complete


clusters = _names_of(resources.MULTIKUEUE_CLUSTER)
namespaces = _names_of(resources.NAMESPACE)
priority_classes = _names_of(resources.WORKLOAD_PRIORITY_CLASS)


def jobs(context: typer.Context, begun: str) -> list[str]:
    from multikueue.dispatch.reports.job_reports import JOB_SUMMARY

    return _names_of(JOB_SUMMARY)(context, begun)


def tokens(context: typer.Context, begun: str) -> list[str]:
    from multikueue.model.access.tokens import TOKEN

    return _names_of(TOKEN)(context, begun)


def mend_zsh_script() -> None:
    """zsh loads an installed script at the first Tab, and Typer's then only registers itself."""
    from typer._completion_shared import COMPLETION_SCRIPT_ZSH, _completion_scripts

    call = '[[ $funcstack[1] != _%(prog_name)s ]] || %(complete_func)s "$@"\n'
    _completion_scripts["zsh"] = COMPLETION_SCRIPT_ZSH + call


def drills() -> list[str]:
    from multikueue.sandbox.drills.run import DRILLS

    return list(DRILLS)
