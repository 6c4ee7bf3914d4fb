"""The installed completion script, in a real zsh."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# As at a first Tab. `_arguments` would show the choices.
FIRST_TAB = """
fpath=(~/.zfunc); autoload _multikueue
compdef() {}; _arguments() { print -r -- "$@" }
words=(multikueue sub); CURRENT=2; _multikueue
"""


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_the_first_tab_completes(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"HOME": str(tmp_path), "PATH": path}
    script = f"multikueue --install-completion >/dev/null{FIRST_TAB}"
    said = subprocess.run(["zsh", "-fc", script], env=env, capture_output=True, text=True)
    assert '"submit"' in said.stdout, said.stderr
