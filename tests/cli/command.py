"""Runs `multikueue` as a user would."""

import asyncio
import json
import signal
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager
from pathlib import Path

import yaml

from multikueue.cli.commands import run


class Command:
    """`await cli("get")` is its output. Only `running` pays for a new interpreter."""

    def __init__(self, capsys, monkeypatch):
        self.flags = ()
        self._capsys, self._monkeypatch = capsys, monkeypatch

    async def __call__(self, *args):
        code, out, err = await self.run(*args)
        assert code == 0, err
        return out

    async def json(self, *args):
        return json.loads(await self(*args, "-o", "json"))

    async def fails(self, *args, code=1):
        """Its one line of complaint."""
        found, _, err = await self.run(*args)
        assert found == code and err.count("\n") == 1, err
        return err.strip().removeprefix("multikueue: ")

    async def run(self, *args):
        """Exit code, output and errors."""
        self._monkeypatch.setattr(sys, "argv", ["multikueue", *self.flags, *map(str, args)])
        return await asyncio.to_thread(run), *self._capsys.readouterr()

    async def completions(self, *words):
        """What bash would offer for the last word."""
        words = "multikueue", *self.flags, *words
        with self._monkeypatch.context() as patch:
            patch.setenv("_MULTIKUEUE_COMPLETE", "bash_complete")
            patch.setenv("COMP_WORDS", "\n".join(words))
            patch.setenv("COMP_CWORD", str(len(words) - 1))
            code, out, err = await self.run()
        assert (code, err) == (0, "")
        return [line.removeprefix("plain,") for line in out.split()]

    @asynccontextmanager
    async def running(self, *args, program=("-m", "multikueue")):
        argv = sys.executable, *program, *self.flags, *args
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, preexec_fn=_heed_ctrl_c
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                process.kill()
                await process.communicate()


def _heed_ctrl_c():
    """A shell starts a background job, such as these tests may be, with it ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


async def line_with(stream, *words):
    """Reads up to the first line that has them all."""
    seen = []
    async with asyncio.timeout(120):
        async for line in stream:
            seen.append(line.decode())
            if all(word in seen[-1] for word in words):
                return seen[-1]
    raise AssertionError(f"no line with {words} in {seen}")


async def interrupt(process):
    """Ctrl-C. Returns what it then had to say."""
    process.send_signal(signal.SIGINT)
    _, err = await process.communicate()
    assert process.returncode == 128 + signal.SIGINT, err
    return err.decode()


def saved(*objects):
    Path("jobs.yaml").write_text(yaml.safe_dump_all(objects))
    return "jobs.yaml"


def table(text):
    return [line.split() for line in text.splitlines()]
