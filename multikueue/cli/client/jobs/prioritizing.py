"""`multikueue reprioritize`"""

import re

from multikueue.cli.client.connection import Hub, check_name
from multikueue.cli.client.jobs.choices import Choice
from multikueue.cli.client.jobs.outcomes import SKIPPED, Outcome
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.jobs.sweeps import sweep
from multikueue.cli.formats import Format
from multikueue.model.decoding import decode
from multikueue.model.errors import Problem
from multikueue.model.kinds.kind import workload_name
from multikueue.model.kueue.common import Int32
from multikueue.model.labels import PRIORITY_CLASS
from multikueue.model.objects import key_of
from multikueue.model.resources import WORKLOAD, WORKLOAD_PRIORITY_CLASS


async def reprioritize(hub: Hub, choice: Choice, wanted: str, output: Format) -> bool:
    """`wanted` is a number, or the name of a WorkloadPriorityClass."""
    is_number = bool(re.fullmatch("[-+]?[0-9]{1,20}", wanted))
    value = decode(int(wanted), Int32, "--to") if is_number else await _value_of(hub, wanted)

    async def change(row: JobRow) -> Outcome:
        if row.state not in ("Waiting", "Suspended"):
            return Outcome.of(row, SKIPPED, f"it is {row.state}")
        as_seen = {"resourceVersion": row.resource_version}
        # A number that it was given stays until its class changes, or it gets its class's again.
        if is_number or row.priority_class == wanted:
            path = WORKLOAD.path(row.namespace, workload_name(row.resource, row.name, row.uid))
            await hub.client.patch(path, {"metadata": as_seen, "spec": {"priority": value}})
        else:
            marks = as_seen | {"labels": {PRIORITY_CLASS: wanted}}
            await hub.client.patch(row.path, {"metadata": marks})
        return Outcome.of(row, "Changed", f"its priority is {wanted}")

    return await sweep(hub, choice, output, "Changing", change)


async def _value_of(hub: Hub, priority_class: str) -> int:
    """A job whose class does not exist would leave the line."""
    check_name(priority_class, "priority class")
    classes = await hub.client.items(WORKLOAD_PRIORITY_CLASS.path())
    known: dict[str, int] = {key_of(each)[1]: each["value"] for each in classes}
    if priority_class not in known:
        choices = ", ".join(known) or "none"
        raise Problem(f"there is no WorkloadPriorityClass {priority_class}; the hub has {choices}")
    return known[priority_class]
