"""`multikueue get`"""

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs.choices import Choice
from multikueue.cli.client.jobs.lookup import chosen_rows
from multikueue.cli.client.jobs.outcomes import tallies_of, tally_lines
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.progress import MANY
from multikueue.cli.client.terminal import Cell, Columns
from multikueue.cli.formats import Format

_HEADINGS = ("NAMESPACE", "NAME", "STATE", "QUEUE", "CLUSTER", "DONE", "AGE", "DETAIL")
_WIDEST_STATE = "Suspended"


async def show(hub: Hub, choice: Choice, output: Format) -> bool:
    rows, found = await chosen_rows(hub, choice)
    if output is Format.JSON:
        terminal.show_json({"items": rows, "summary": tallies_of(rows)})
    elif rows:
        Printer(choice, output).add(rows)
        if len(rows) > MANY:  # on standard error, so that each line of the output is still a job
            for line in ("", *(each.plain for each in tally_lines(tallies_of(rows)))):
                terminal.note(line.rstrip())
    elif found:
        terminal.note(f"No {choice.describe(hub)}.")
    return found


async def summarize(hub: Hub, choice: Choice, output: Format) -> bool:
    rows, found = await chosen_rows(hub, choice)
    if output is Format.JSON:
        terminal.show_json({"summary": tallies_of(rows)})
    elif rows:
        terminal.show(tally_lines(tallies_of(rows)))
    elif found:
        terminal.note(f"No {choice.describe(hub)}.")
    return found


class Printer:
    def __init__(self, choice: Choice, output: Format) -> None:
        self._output = output
        self._first = 0 if choice.everywhere else 1
        self._headings = [terminal.headings(*_HEADINGS)[self._first :]]
        self._columns = Columns(wrap=bool(choice.names))
        self._columns.fit([("", "", _WIDEST_STATE)[self._first :]])

    def add(self, rows: list[JobRow]) -> None:
        if self._output is Format.JSON:
            for row in rows:
                terminal.show_json(row, indent=None)
        elif rows:
            cells = [_cells(row)[self._first :] for row in rows]
            terminal.show(self._columns.lines(self._headings + cells))
            self._headings = []


def _cells(row: JobRow) -> list[Cell]:
    state, detail = terminal.state(row.state), detail_of(row)
    place = row.queue, row.cluster or "-"
    return [row.namespace, row.short_title, state, *place, row.completions or "-", row.age, detail]


def detail_of(row: JobRow) -> str:
    flavors = ", ".join(row.flavors)
    return flavors if row.state == "Complete" else row.reason or flavors
