"""The table of commands, and how the end of one becomes an exit status."""

import os
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from multikueue.cli import agent, backup, demo, drill, fleet_commands, hub, job_commands, sandbox
from multikueue.cli.bench.command import bench
from multikueue.cli.cluster_commands import cluster
from multikueue.cli.completion import mend_zsh_script
from multikueue.cli.dashboard import dashboard
from multikueue.cli.migrate.commands import migrate
from multikueue.cli.options import with_command_first
from multikueue.cli.pod_commands import execute, port_forward
from multikueue.cli.simulate import simulate
from multikueue.cli.token_commands import token
from multikueue.model.errors import Problem, first_error
from multikueue.model.text import printable

_USAGE_ERROR = 2
_INTERRUPTED, _PIPE_CLOSED = 128 + signal.SIGINT, 128 + signal.SIGPIPE
_HELP = ["-h", "--help"]


class _Root(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if set(_HELP) & set(args):
            _show_flags_bare(self, ctx)
        if {"--install-completion", "--show-completion"} & set(args):
            mend_zsh_script()
        groups = [name for name, each in self.commands.items() if isinstance(each, TyperGroup)]
        return super().parse_args(ctx, with_command_first(args, groups))


def _show_flags_bare(command: Any, ctx: Any) -> None:
    """Typer would write `--wait <bool>`, as if it took a value."""
    for parameter in command.get_params(ctx):
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    for each in getattr(command, "commands", {}).values():
        _show_flags_bare(each, ctx)


app = typer.Typer(cls=_Root, pretty_exceptions_enable=False)
for panel, commands in {
    "Jobs": job_commands.COMMANDS,
    "The fleet": (*fleet_commands.COMMANDS, dashboard),
    "Try it": (demo.demo, sandbox.sandbox, drill.drill, bench, simulate),
    "Run it": (hub.hub, agent.agent, backup.backup, backup.restore),
}.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.command("exec", rich_help_panel="Jobs")(execute)
app.command("port-forward", rich_help_panel="Jobs")(port_forward)
app.add_typer(cluster, rich_help_panel="The fleet")
app.add_typer(migrate, rich_help_panel="Run it")
app.add_typer(token, rich_help_panel="Run it")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"multikueue {version('multikueue')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": _HELP})
def _root(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """One job queue for the GPUs and TPUs of several Kubernetes clusters."""


def run() -> int:
    try:
        code = _outcome(sys.argv[1:] or ["--help"])
        sys.stdout.flush()
    except* KeyboardInterrupt:
        code = _INTERRUPTED
    except* BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):  # or the flush at exit would fail too
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        code = _PIPE_CLOSED
    return code


def _outcome(arguments: list[str]) -> int:
    try:
        return app(arguments, prog_name="multikueue", standalone_mode=False) or 0
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # which Typer and Rich make status 1
            raise ending.__context__ from None
        return int(ending.code or 0)
    except (Problem, ExceptionGroup) as error:
        return _fail(str(_first_problem(error)), 1)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "multikueue"
        return _fail(f"{error.format_message()} See `{command} --help`.", _USAGE_ERROR)


def _first_problem(error: Exception) -> BaseException:
    """Anything else in a group is a fault, and keeps its traceback."""
    if not isinstance(error, ExceptionGroup):
        return error
    if faults := error.split(Problem)[1]:
        raise faults
    return first_error(error)


def _fail(message: str, code: int) -> int:
    print(f"multikueue: {printable(message)}", file=sys.stderr)
    return code
