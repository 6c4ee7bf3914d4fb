"""The installed completion script, in real shells."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Each prints what a first Tab after `multikueue sub` offers, in a new shell.
FIRST_TAB = {
    "bash": """
        source ~/.bashrc; COMP_WORDS=(multikueue sub); COMP_CWORD=1
        $(complete -p multikueue | grep -o '_[a-z_]*') multikueue; echo "${COMPREPLY[@]}"
    """,
    "zsh": """
        compinit() {}; source ~/.zshrc; autoload _multikueue; _describe() { print -r -- ${(P)3} }
        words=(multikueue sub); CURRENT=2; _multikueue
    """,
    "fish": "complete --do-complete 'multikueue sub'",
}


def in_shell(shell, script, home):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {name: text for name, text in os.environ.items() if not name.startswith(("XDG_", "ZDOT"))}
    env |= {"HOME": str(home), "PATH": path}
    ran = subprocess.run([shell, "-c", script], env=env, capture_output=True, text=True)
    assert ran.stderr == ""
    return ran.stdout


@pytest.mark.parametrize(
    "shell", ["bash", *(pytest.param(name, marks=pytest.mark.long) for name in ("zsh", "fish"))]
)
def test_the_first_tab_completes_and_installing_twice_adds_nothing(tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    own = b"# caf\xe9, with no end of line"
    (startup := tmp_path / f".{shell}rc").write_bytes(own)
    in_shell(shell, "multikueue --install-completion; " * 2 + "true", tmp_path)
    assert in_shell(shell, FIRST_TAB[shell], tmp_path).startswith("submit")
    first, *added = startup.read_bytes().splitlines()
    assert (first, len(added)) == (own, shell != "fish")
