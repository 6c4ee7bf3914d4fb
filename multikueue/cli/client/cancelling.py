"""`multikueue cancel`"""

import asyncio

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs import Choice, JobRow, chosen_rows
from multikueue.cli.options import Format
from multikueue.model.errors import ApiError
from multikueue.model.resources import JOB

_DELETES_AT_ONCE = 32


async def cancel(hub: Hub, choice: Choice, output: Format) -> bool:
    rows, found = await chosen_rows(hub, choice)
    if found and not rows:
        terminal.note(f"No {choice.describe(hub)}.")
    for row in (row for row in rows if row.is_finished):
        terminal.note(f"job/{row.name} is already {row.state}; `kubectl delete` removes it")
    unfinished = [row for row in rows if not row.is_finished]
    # Waiting jobs go first, or they would start in the room that the running ones leave.
    for group in ([r for r in unfinished if not r.cluster], [r for r in unfinished if r.cluster]):
        for start in range(0, len(group), _DELETES_AT_ONCE):
            batch = group[start : start + _DELETES_AT_ONCE]
            await asyncio.gather(*(_delete(hub, row) for row in batch))
            if output is Format.TEXT:
                terminal.show(terminal.line(f"job/{row.name} cancelled") for row in batch)
    if output is Format.JSON:
        terminal.show_json({"items": unfinished})
    return found


async def _delete(hub: Hub, row: JobRow) -> None:
    try:
        await hub.client.delete(JOB.path(*row.key), uid=row.uid)
    except ApiError as error:
        if error.code not in (404, 409):  # it is gone, and another job may have its name
            raise
