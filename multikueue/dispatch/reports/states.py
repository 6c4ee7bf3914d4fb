"""Where a job stands, as far as its own manifest, status and record tell."""

from collections import Counter

from multikueue.dispatch.jobs.ask import Ask
from multikueue.dispatch.jobs.records import JobRecord, State
from multikueue.model.kinds.kind import Result
from multikueue.model.quantity import format_amount

STATES = ("Waiting", "Suspended", "Starting", "Running", "Stopping", "Complete", "Failed")
OF_ATTEMPTS = {State.SENT: "Starting", State.RUNNING: "Running", State.STOPPING: "Stopping"}


def state_of(result: Result | None, record: JobRecord, *, suspended: bool) -> str:
    if result:
        return "Complete" if result.succeeded else "Failed"
    if attempt := record.open:
        return OF_ATTEMPTS[attempt.state]
    return "Suspended" if suspended or not record.active else "Waiting"


def requests_of(ask: Ask) -> dict[str, str]:
    """Of all its pods together."""
    requests: Counter[str] = Counter()
    for pod_set in ask.pod_sets:
        requests.update({name: each * pod_set.count for name, each in pod_set.requests})
    return {name: format_amount(name, amount) for name, amount in requests.items()}
