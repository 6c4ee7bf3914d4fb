"""What became of each of many jobs, and their tallies by state and reason."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Self

import msgspec

from multikueue.cli.client import terminal
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.terminal import Line

REFUSED = "Refused"
SKIPPED = "Skipped"

_NUMBER = re.compile(r"(?<= )([0-9]+)(?= )")
_OWN_NAME = re.compile(r'^(?!namespaces )(\S+) "[^"]*"')


class Outcome(msgspec.Struct, frozen=True):
    namespace: str
    name: str
    kind: str
    state: str
    reason: str
    successor: str | None

    @classmethod
    def of(cls, row: JobRow, state: str, reason: str, successor: str | None = None) -> Self:
        return cls(row.namespace, row.name, row.kind, state, reason, successor)

    def __str__(self) -> str:
        why = f": {self.reason}" if self.state in (REFUSED, SKIPPED) else ""
        successor = f" as {self.successor}" if self.successor else ""
        return f"{self.kind.lower()}/{self.name} {self.state.lower()}{successor}{why}"


class Tally(msgspec.Struct, frozen=True):
    jobs: int
    state: str
    reason: str
    example: str


def tallies_of(jobs: Iterable[JobRow | Outcome]) -> list[Tally]:
    """The largest first. Waiting jobs whose reasons differ only in a count are taken together."""
    groups = defaultdict[tuple[str, ...], list[tuple[str, list[str]]]](list)
    split = cache(_NUMBER.split)
    for job in jobs:
        pieces = split(job.reason) if job.state == "Waiting" else [job.reason]
        alike = [without_name(job.reason)] if job.state == REFUSED else pieces[::2]
        groups[job.state, *alike].append((job.name, pieces))
    tallies = (
        Tally(len(members), state, _merged([pieces for _, pieces in members]), members[0][0])
        for (state, *_), members in groups.items()
    )
    return sorted(tallies, key=lambda tally: -tally.jobs)


def without_name(refusal: str) -> str:
    """What is the same for all the jobs that the hub refuses for one reason."""
    return _OWN_NAME.sub(r"\1", refusal)


def tally_lines(tallies: Sequence[Tally]) -> list[Line]:
    rows = [[str(t.jobs), terminal.state(t.state), t.example, t.reason] for t in tallies]
    headings = terminal.headings("JOBS", "STATE", "SUCH AS", "REASON")
    return terminal.Columns(right={0}, wrap=True).lines([headings, *rows])


def _merged(reasons: list[list[str]]) -> str:
    """The first one's words, with the span of all their counts, which are at the odd places."""
    merged = list(reasons[0])
    for place in range(1, len(merged), 2):
        if len(counts := {pieces[place] for pieces in reasons}) > 1:
            merged[place] = f"{min(counts, key=int)} to {max(counts, key=int)}"
    return "".join(merged)
