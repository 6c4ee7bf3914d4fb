"""`multikueue cancel`"""

from functools import partial

from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs.choices import Choice
from multikueue.cli.client.jobs.lookup import find_row
from multikueue.cli.client.jobs.outcomes import SKIPPED, Outcome
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.jobs.sweeps import sweep
from multikueue.cli.formats import Format
from multikueue.model.errors import ApiError


async def cancel(hub: Hub, choice: Choice, output: Format) -> bool:
    return await sweep(hub, choice, output, "Cancelling", partial(_delete_unless_finished, hub))


async def _delete_unless_finished(hub: Hub, row: JobRow) -> Outcome:
    """Only at the version that was seen, or one that has finished since would lose its result."""
    while not row.is_finished:
        try:
            await hub.client.delete(row.path, uid=row.uid, version=row.resource_version)
        except ApiError as error:
            if error.code not in (404, 409):
                raise
            latest = await find_row(hub.client, row.key)
            if latest and latest.uid == row.uid:  # or it is gone, and another may have its name
                row = latest
                continue
        return Outcome.of(row, "Cancelled", f"it was {row.state}")
    return Outcome.of(row, SKIPPED, f"it is {row.state}; `kubectl delete` removes it")
