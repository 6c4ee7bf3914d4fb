"""The table of commands, and how the end of one becomes an exit status."""

import errno
import os
import signal
import sys
from typing import TextIO

import click
from click.exceptions import Exit

from multikueue.cli import fleet_commands, job_commands, pod_commands
from multikueue.cli.agent import agent
from multikueue.cli.backup import backup, restore
from multikueue.cli.bench.command import bench
from multikueue.cli.cluster_commands import cluster
from multikueue.cli.dashboard import dashboard
from multikueue.cli.demo import demo
from multikueue.cli.drill import drill
from multikueue.cli.help_pages import Group, flag
from multikueue.cli.hub import hub
from multikueue.cli.migrate.commands import migrate
from multikueue.cli.options import with_command_first
from multikueue.cli.sandbox import sandbox
from multikueue.cli.simulate import simulate
from multikueue.cli.token_commands import token
from multikueue.model.errors import Problem, first_error
from multikueue.model.text import printable

_NAME = "multikueue"
_COMPLETING = "_MULTIKUEUE_COMPLETE"
_USAGE_ERROR = 2
_INTERRUPTED, _PIPE_CLOSED = 128 + signal.SIGINT, 128 + signal.SIGPIPE


class _Root(Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        groups = [name for name, each in self.commands.items() if isinstance(each, Group)]
        return super().parse_args(ctx, with_command_first(args, groups))


def _set_up_completion(context: click.Context, option: click.Parameter, asked: bool) -> None:
    if not asked or context.resilient_parsing:
        return
    from multikueue.cli import shells

    script = shells.script_for(root, _COMPLETING)
    if option.name == "install_completion":
        print(f"Saved {printable(str(shells.install(script)))}. New terminals will complete.")
    else:
        print(script)
    context.exit()


@click.group(
    _NAME,
    cls=_Root,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name=_NAME, message="%(prog)s %(version)s", help="Show the version.")
@flag("--install-completion", callback=_set_up_completion, help="Set up completion in your shell.")
@flag("--show-completion", callback=_set_up_completion, help="Only print the script for that.")
def root(**_: bool) -> None:
    """One job queue for the GPUs and TPUs of several Kubernetes clusters."""


root.add_under("Jobs", *job_commands.COMMANDS, *pod_commands.COMMANDS)
root.add_under("The fleet", *fleet_commands.COMMANDS, dashboard, cluster)
root.add_under("Try it", demo, sandbox, drill, bench, simulate)
root.add_under("Run it", hub, agent, backup, restore, migrate, token)


def run() -> int:
    try:
        code = _outcome(sys.argv[1:] or ["--help"])
        sys.stdout.flush()
    except* KeyboardInterrupt:
        code = _INTERRUPTED
    except* BrokenPipeError:
        _discard(sys.stdout, sys.stderr)
        code = _PIPE_CLOSED
    except* OSError as errors:
        if getattr(error := first_error(errors), "errno", 0) not in (errno.ENOSPC, errno.EDQUOT):
            raise
        _discard(sys.stdout)
        code = _fail(f"cannot write all of its output: {error}; make room, and run it again", 1)
    return code


def _discard(*streams: TextIO) -> None:
    """Or the flush at exit would fail too."""
    for stream in streams:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _outcome(arguments: list[str]) -> int:
    """In place of Click's `main`, which makes status 1 of Ctrl-C and of a closed pipe."""
    if instruction := os.environ.get(_COMPLETING):
        from click.shell_completion import shell_complete

        return shell_complete(root, {}, _NAME, _COMPLETING, instruction)
    try:
        with root.make_context(_NAME, arguments) as context:
            root.invoke(context)
    except Exit as ending:
        return ending.exit_code
    except (Problem, ExceptionGroup) as error:
        return _fail(str(_first_problem(error)), 1)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else _NAME
        said = error.format_message().replace("\n\t", " ")  # Click gives each choice a line
        said += "." if said[-1:].isalnum() else ""
        return _fail(f"{said} See `{command} --help`.", _USAGE_ERROR)
    return 0


def _first_problem(error: Exception) -> BaseException:
    """Anything else in a group is a fault, and keeps its traceback."""
    if not isinstance(error, ExceptionGroup):
        return error
    if faults := error.split(Problem)[1]:
        raise faults
    return first_error(error)


def _fail(message: str, code: int) -> int:
    print(f"{_NAME}: {printable(message)}", file=sys.stderr)
    return code
