"""Sets up completion in the shell that the command is run from."""

from pathlib import Path
from typing import NamedTuple

import click
import shellingham
from click.shell_completion import get_completion_class

from multikueue.model.errors import Problem


class _Shell(NamedTuple):
    """Its files are in the home folder."""

    script: str
    startup_file: str = ""
    startup_line: str = ""


_SHELLS = {
    "bash": _Shell(
        ".bash_completions/multikueue.sh", ".bashrc", "source ~/.bash_completions/multikueue.sh"
    ),
    "zsh": _Shell(
        ".zfunc/_multikueue", ".zshrc", "fpath+=~/.zfunc; autoload -Uz compinit; compinit"
    ),
    "fish": _Shell(".config/fish/completions/multikueue.fish"),
}


def script_for(root: click.Command, variable: str) -> str:
    """At each Tab it runs `root` with that variable set."""
    completer = get_completion_class(_current_shell())
    assert completer and root.name
    return completer(root, {}, root.name, variable).source()


def install(script: str) -> Path:
    shell, home = _SHELLS[_current_shell()], Path.home()
    try:
        (path := home / shell.script).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script)
        if shell.startup_file:
            _add_once(home / shell.startup_file, shell.startup_line.encode())
    except OSError as error:
        advice = "--show-completion prints the script"
        raise Problem(f"cannot write {error.filename}: {error.strerror}; {advice}") from None
    return path


def _add_once(path: Path, line: bytes) -> None:
    with path.open("a+b") as file:
        file.seek(0)
        if line not in file.read().splitlines():
            file.write(b"\n" + line + b"\n")


def _current_shell() -> str:
    try:
        name: str = shellingham.detect_shell()[0]
    except shellingham.ShellDetectionFailure:
        name = ""
    if name not in _SHELLS:
        raise Problem(f"run this from a shell that has completion: {', '.join(_SHELLS)}")
    return name
