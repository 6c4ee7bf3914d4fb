"""The root command, and how the end of any command becomes an exit status."""

import errno
import os
import signal
import sys
from typing import TextIO

import click
from click.exceptions import Exit

from multikueue.cli.command_table import CommandTable
from multikueue.cli.help_pages import Group, flag
from multikueue.cli.options import with_command_first
from multikueue.model.errors import Problem, first_error
from multikueue.model.text import printable

_NAME = "multikueue"
_COMPLETING = "_MULTIKUEUE_COMPLETE"
_USAGE_ERROR = 2
_INTERRUPTED, _PIPE_CLOSED = 128 + signal.SIGINT, 128 + signal.SIGPIPE


class _Root(Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, with_command_first(args, self._is_group))

    def _is_group(self, name: str) -> bool:
        return isinstance(self.commands.get(name), Group)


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
    commands=CommandTable(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name=_NAME, message="%(prog)s %(version)s", help="Show the version.")
@flag("--install-completion", callback=_set_up_completion, help="Set up completion in your shell.")
@flag("--show-completion", callback=_set_up_completion, help="Only print the script for that.")
def root(**_: bool) -> None:
    """One job queue for the GPUs and TPUs of several Kubernetes clusters."""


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
