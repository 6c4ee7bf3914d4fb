"""`multikueue reprioritize`"""

import re

from multikueue.cli.client.connection import Hub, check_name
from multikueue.cli.client.jobs.choices import Choice
from multikueue.cli.client.jobs.outcomes import SKIPPED, Outcome
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.jobs.sweeps import sweep
from multikueue.cli.formats import Format
from multikueue.model.errors import Problem
from multikueue.model.kinds.kind import workload_name
from multikueue.model.labels import PRIORITY_CLASS
from multikueue.model.objects import key_of
from multikueue.model.resources import WORKLOAD, WORKLOAD_PRIORITY_CLASS


async def reprioritize(hub: Hub, choice: Choice, wanted: str, output: Format) -> bool:
    """`wanted` is a number, or the name of a WorkloadPriorityClass."""
    is_number = bool(re.fullmatch("[-+]?[0-9]{1,10}", wanted))
    if not is_number:
        await _check_class(hub, wanted)

    async def change(row: JobRow) -> Outcome:
        if row.state not in ("Waiting", "Suspended"):
            return Outcome.of(row, SKIPPED, f"it is {row.state}")
        if is_number:
            path = WORKLOAD.path(row.namespace, workload_name(row.resource, row.name, row.uid))
            await hub.client.patch(path, {"spec": {"priority": int(wanted)}})
        else:
            marks = {"uid": row.uid, "labels": {PRIORITY_CLASS: wanted}}
            await hub.client.patch(row.path, {"metadata": marks})
        return Outcome.of(row, "Changed", f"its priority is {wanted}")

    return await sweep(hub, choice, output, "Changing", change)


async def _check_class(hub: Hub, name: str) -> None:
    """A job whose class does not exist would leave the line."""
    check_name(name, "priority class")
    known = [key_of(each)[1] for each in await hub.client.items(WORKLOAD_PRIORITY_CLASS.path())]
    if name not in known:
        choices = ", ".join(known) or "none"
        raise Problem(f"there is no WorkloadPriorityClass {name}; the hub has {choices}")
