"""Jobs in order of arrival, kept so that a page and its counts cost the same for any backlog."""

import heapq
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator

import msgspec
from sortedcontainers import SortedList

from multikueue.dispatch.jobs.ask import queue_of
from multikueue.dispatch.jobs.records import JobRecord
from multikueue.dispatch.reports.states import STATES, state_of
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, labels_of
from multikueue.model.resources import JOB

Position = tuple[float, Key, str]
"""When the hub received a job, its key and its kind. It never changes, so it can mark a page."""


class Listed(msgspec.Struct, frozen=True, order=True, gc=False):
    """What a search needs of one version of a job. They sort by position."""

    received_at: float
    key: Key
    kind: str
    version: int
    state: str = ""
    queue: str = ""
    cluster: str = ""
    text: str = ""
    """Where a search's words are looked for, beside its name. The jobs of a sweep share it."""

    @property
    def position(self) -> Position:
        return self.received_at, self.key, self.kind

    @property
    def namespace(self) -> str:
        return self.key[0]

    @property
    def name(self) -> str:
        return "/".join(self.key).lower()


def listed(kind: JobKind, key: Key, job: Object, record: JobRecord, version: int) -> Listed:
    queue, cluster = sys.intern(queue_of(job)), record.shown.cluster if record.shown else ""
    marks = (f"{name}={value}" for name, value in labels_of(job).items())
    own_kind = "" if kind.resource is JOB else kind.resource.kind  # or "job" would find every job
    return Listed(
        received_at=record.received_at,
        key=key,
        kind=kind.resource.kind,
        version=version,
        state=state_of(kind.result(job), record, suspended=kind.is_suspended(job)),
        queue=queue,
        cluster=cluster,
        text=sys.intern(" ".join((own_kind, queue, cluster, *marks)).lower()),
    )


class Filter(msgspec.Struct, frozen=True):
    words: frozenset[str] = frozenset()
    """In lower case. A job must have each."""
    cluster: str = ""
    local_queues: frozenset[Key] | None = None

    def admits(self, job: Listed) -> bool:
        return (
            all(word in job.text or word in job.name for word in self.words)
            and self.cluster in ("", job.cluster)
            and (self.local_queues is None or (job.namespace, job.queue) in self.local_queues)
        )


class Listing:
    """The jobs that pass one filter, on a shelf for each namespace and state."""

    def __init__(self, wanted: Filter) -> None:
        self._wanted = wanted
        self._shelves: dict[tuple[str, str], SortedList[Listed]] = {}

    def add(self, job: Listed) -> None:
        if self._wanted.admits(job):
            if (shelf := self._shelves.get((job.namespace, job.state))) is None:
                shelf = self._shelves[job.namespace, job.state] = SortedList()
            shelf.add(job)

    def remove(self, job: Listed) -> None:
        if self._wanted.admits(job):
            shelf = self._shelves[job.namespace, job.state]
            shelf.remove(job)
            if not shelf:
                del self._shelves[job.namespace, job.state]

    def namespaces(self) -> set[str]:
        return {namespace for namespace, _ in self._shelves}

    def counts(self, sees: Callable[[str], bool]) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for (namespace, state), shelf in self._shelves.items():
            if sees(namespace):
                counts[state] += len(shelf)
        return {state: counts[state] for state in STATES}

    def jobs(
        self,
        sees: Callable[[str], bool],
        states: Collection[str],
        *,
        newest_first: bool,
        after: Position | None = None,
    ) -> Iterator[Listed]:
        """Change nothing while iterating."""
        bound = after and Listed(*after, version=-1 if newest_first else sys.maxsize)
        low, high = (None, bound) if newest_first else (bound, None)
        runs = (
            shelf.irange(low, high, reverse=newest_first)
            for (namespace, state), shelf in self._shelves.items()
            if state in states and sees(namespace)
        )
        return iter(heapq.merge(*runs, reverse=newest_first))
