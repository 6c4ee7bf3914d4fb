"""One container's log, which can be read on from where a connection broke."""

import re
import sys
from collections.abc import AsyncIterator

from multikueue.kube.client import KubeClient
from multikueue.kube.transports.interface import Body
from multikueue.model.objects import Key
from multikueue.model.resources import POD
from multikueue.model.text import printable

_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d{9}(Z|[-+]\d\d:\d\d) ")
_COLOURS_AND_CURSOR_MOVES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class ContainerLog:
    def __init__(self, pod: Key, container: str, label: str, tail: int) -> None:
        self._path = POD.path(*pod, "log")
        self._label = f"[{label}] " if label else ""
        self._query = {"container": container, "timestamps": "true"}
        if tail >= 0:
            self._query["tailLines"] = str(tail)
        self._last_stamp = b""
        self._lines_at_stamp = 0

    async def print_rest(self, client: KubeClient, *, follow: bool) -> None:
        # The kubelet resumes only at a whole second, so what was printed of that one is skipped.
        resumed_at, repeats = self._last_stamp, self._lines_at_stamp
        query = self._query | {"follow": str(follow).lower()}
        async with client.stream(self._path, query) as body:
            async for lines in _whole_lines(body):
                fresh = []
                for line in lines:
                    match = _STAMP.match(line)
                    stamp = match[0] if match else b""
                    if repeats and stamp <= resumed_at:
                        repeats -= stamp == resumed_at
                        continue
                    repeats = 0
                    fresh.append(line[len(stamp) :])
                    if match:
                        self._advance(match)
                print_lines(self._label, fresh)

    def _advance(self, stamp: re.Match[bytes]) -> None:
        self._lines_at_stamp = self._lines_at_stamp + 1 if stamp[0] == self._last_stamp else 1
        self._last_stamp = stamp[0]
        self._query.pop("tailLines", None)
        self._query["sinceTime"] = (stamp[1] + stamp[2]).decode()


def print_lines(label: str, lines: list[bytes]) -> None:
    if sys.stdout.isatty():
        sys.stdout.writelines(f"{label}{for_terminal(line)}\n" for line in lines)
    else:
        prefix = label.encode()
        sys.stdout.buffer.writelines(prefix + line + b"\n" for line in lines)
    sys.stdout.flush()


def for_terminal(line: bytes) -> str:
    """Of a progress bar that redraws itself, only the last state."""
    text = _COLOURS_AND_CURSOR_MOVES.sub("", line.decode(errors="replace"))
    return printable(text.rstrip("\r").rpartition("\r")[2].expandtabs())


async def _whole_lines(body: Body) -> AsyncIterator[list[bytes]]:
    """Unlike the reader's own lines, these may be of any length."""
    rest = b""
    async for chunk in body.iter_any():
        *lines, rest = (rest + chunk).split(b"\n")
        yield lines
    if rest:
        yield [rest]
