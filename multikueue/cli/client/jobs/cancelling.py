"""`multikueue cancel`"""

from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs.choices import Choice
from multikueue.cli.client.jobs.outcomes import SKIPPED, Outcome
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.jobs.sweeps import sweep
from multikueue.cli.formats import Format


async def cancel(hub: Hub, choice: Choice, output: Format) -> bool:
    async def delete(row: JobRow) -> Outcome:
        if row.is_finished:
            return Outcome.of(row, SKIPPED, f"it is {row.state}; `kubectl delete` removes it")
        await hub.client.delete(row.path, uid=row.uid, version=row.resource_version)
        return Outcome.of(row, "Cancelled", f"it was {row.state}")

    return await sweep(hub, choice, output, "Cancelling", delete)
