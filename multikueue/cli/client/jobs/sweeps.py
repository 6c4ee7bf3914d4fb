"""Does one thing to many jobs, and tells what became of them."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub, will_pass
from multikueue.cli.client.jobs.choices import Choice
from multikueue.cli.client.jobs.lookup import chosen_rows, find_row
from multikueue.cli.client.jobs.outcomes import REFUSED, SKIPPED, Outcome, tallies_of, tally_lines
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.progress import MANY, progress_bar
from multikueue.cli.formats import Format
from multikueue.model.errors import ApiError

Act = Callable[[JobRow], Awaitable[Outcome]]
"""A write that depends on the row's state must be conditional on its version."""

_AT_ONCE = 32
_LAST_ANSWERS_SECONDS = 2


async def sweep(hub: Hub, choice: Choice, output: Format, doing: str, act: Act) -> bool:
    """Jobs with no cluster go first, or they could start in the room that the others leave."""
    rows, found = await chosen_rows(hub, choice, exactly=True)
    if found and not rows:
        terminal.note(f"No {choice.describe(hub)}.")
    if len(rows) > MANY:
        await hub.expect_many_requests()
    outcomes: list[Outcome] = []

    async def act_on(row: JobRow) -> None:
        outcomes.append(await _outcome_of(hub, row, act))
        advance()

    try:
        with progress_bar(doing, len(rows)) as advance:
            for group in ([r for r in rows if not r.cluster], [r for r in rows if r.cluster]):
                await _for_each(group, act_on)
    finally:  # so that it also tells how far it got
        _report(sorted(outcomes, key=lambda outcome: outcome.name), choice, output)
    return found and all(outcome.state != REFUSED for outcome in outcomes)


async def _outcome_of(hub: Hub, row: JobRow, act: Act) -> Outcome:
    """A job may have started or ended since it was listed, and is then judged afresh."""
    while True:
        try:
            return await act(row)
        except ApiError as error:
            is_about_caller = error.code in (401, 403) and "name" not in error.details
            if will_pass(error) or is_about_caller:  # the rest would fare no better
                raise
            latest = await find_row(hub.client, row.key) if error.code in (404, 409) else row
            if latest is None or latest.uid != row.uid:
                return Outcome.of(row, SKIPPED, "it is gone")
            if latest.resource_version == row.resource_version:
                return Outcome.of(row, REFUSED, str(error))
            row = latest


async def _for_each(rows: list[JobRow], act: Callable[[JobRow], Awaitable[None]]) -> None:
    """After an error or Ctrl-C, those under way are heard out, or some would change unreported."""
    left = deque(rows)

    async def work() -> None:
        try:
            while left:
                await act(left.popleft())
        finally:
            left.clear()

    workers = asyncio.gather(*(work() for _ in range(_AT_ONCE)), return_exceptions=True)
    try:
        errors = await asyncio.shield(workers)
    except asyncio.CancelledError:
        left.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(workers, _LAST_ANSWERS_SECONDS)
        raise
    for error in filter(None, errors):
        raise error


def _report(outcomes: list[Outcome], choice: Choice, output: Format) -> None:
    if output is Format.JSON:
        terminal.show_json({"items": outcomes, "summary": tallies_of(outcomes)})
    elif len(outcomes) > MANY:
        terminal.show(tally_lines(tallies_of(outcomes)))
    else:
        terminal.show(map(terminal.line, map(str, outcomes) if choice.names else _brief(outcomes)))


def _brief(outcomes: list[Outcome]) -> Iterator[str]:
    """A selector also matches jobs that were not meant, which must not bury the others."""
    skipped = defaultdict[str, list[Outcome]](list)
    for outcome in outcomes:
        if outcome.state == SKIPPED:
            skipped[outcome.reason].append(outcome)
        else:
            yield str(outcome)
    for reason, (first, *more) in skipped.items():
        yield (
            f"{len(more) + 1} jobs skipped, such as {first.name}: {reason}" if more else str(first)
        )
