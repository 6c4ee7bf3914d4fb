"""Each job's state as the hub reports it, in a live table or as lines."""

import asyncio
import time
from typing import NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from multikueue.model import labels
from multikueue.model.conditions import find_condition
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.objects import Key, Object, annotations_of, dig, key_of
from multikueue.model.pods.pod_sets import read_pod_set
from multikueue.model.workload_states import assignments_of

_STYLES = {
    "Waiting": "yellow",
    "Starting": "cyan",
    "Running": "bold green",
    "Complete": "dim",
    "Failed": "bold red",
}
_CHIPS = {"nvidia.com/gpu": "GPU", "google.com/tpu": "TPU"}


class _Row(NamedTuple):
    job: str
    asks: str
    state: str
    cluster: str
    detail: str


class Board:
    """A Rich renderable. Where the console is not a terminal, it prints each change instead."""

    def __init__(self, console: Console, expected: int) -> None:
        self.all_finished = asyncio.Event()
        self._console = console
        self._expected = expected
        self._began = time.monotonic()
        self._jobs: dict[Key, Object] = {}
        self._workloads: dict[Key, Object] = {}
        self._rows: dict[Key, _Row] = {}

    def count(self, state: str) -> int:
        return sum(row.state == state for row in self._rows.values())

    def job_changed(self, key: Key, job: Object | None) -> None:
        if job:
            self._jobs[key] = job
            self._refresh(key)

    def workload_changed(self, key: Key, workload: Object | None) -> None:
        if workload:
            owner = key[0], workload["metadata"]["ownerReferences"][0]["name"]
            self._workloads[owner] = workload
            self._refresh(owner)

    def __rich__(self) -> Table:
        table = Table(box=None, pad_edge=False, expand=True)
        for heading in ("JOB", "ASKS FOR", "STATE", "CLUSTER"):
            table.add_column(heading, no_wrap=True)
        table.add_column("FLAVOR, OR WHY IT WAITS", no_wrap=True, ratio=1)
        for row in list(self._rows.values()):  # Rich draws from a thread of its own
            table.add_row(*map(Text, row), style=_STYLES[row.state])
        return table

    def _refresh(self, key: Key) -> None:
        if key not in self._jobs or key not in self._workloads:
            return
        old, row = self._rows.get(key), _row(self._jobs[key], self._workloads[key])
        self._rows[key] = row
        if not self._console.is_terminal and (old is None or old.state != row.state):
            elapsed = time.monotonic() - self._began
            line = f"{elapsed:5.1f}s  {row.job:23} {row.state:9} {row.cluster:7} {row.detail}"
            self._console.out(line.rstrip())
        if self.count("Complete") + self.count("Failed") == self._expected:
            self.all_finished.set()


def _row(job: Object, workload: Object) -> _Row:
    cluster, detail = dig(workload, "status", "clusterName") or "", _flavors(workload)
    if result := BATCH_JOB.result(job):
        state = "Complete" if result.succeeded else "Failed"
        detail = "" if result.succeeded else result.message
    elif cluster and dig(job, "status", "startTime"):
        state = "Running"
    elif cluster or detail:
        state = "Starting"
    else:
        state = "Waiting"
        detail = (find_condition(workload, "QuotaReserved") or {}).get("message", "")
    return _Row("/".join(key_of(job)), _asks(job), state, cluster, detail)


def _flavors(workload: Object) -> str:
    assignments = assignments_of(workload)
    chosen = (each.get("flavors", {}).get(chip) for each in assignments for chip in _CHIPS)
    return ", ".join(filter(None, chosen))


def _asks(job: Object) -> str:
    [pods] = BATCH_JOB.pod_templates(job)
    requests = read_pod_set(pods.template, "spec.template").requests
    models = annotations_of(job).get(labels.ACCELERATORS)
    return " ".join(
        f"{amount * pods.count} {models or _CHIPS[resource]}"
        for resource, amount in requests
        if resource in _CHIPS
    )
