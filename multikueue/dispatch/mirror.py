"""What one connection to a worker has shown, and what the hub has sent there since."""

from collections.abc import Hashable

from multikueue.admission.assignment import Shape
from multikueue.admission.graph import CONFIGURATION, QuotaGraph
from multikueue.admission.holders import Holder
from multikueue.admission.reasons import Reason
from multikueue.admission.workloads import holder_of
from multikueue.model import labels
from multikueue.model.errors import FieldError
from multikueue.model.kinds import JobKind
from multikueue.model.objects import Key, Object, key_of, labels_of
from multikueue.model.resources import WORKLOAD

MIRRORED = (*CONFIGURATION, WORKLOAD)

# More would only lengthen a line on the worker that jobs could leave for another worker here.
_STARTING_AT_ONCE = 32
_DELAY_HALF_LIFE_SECONDS = 60
_NEWEST_DELAY_WEIGHT = 0.3


class Mirror:
    def __init__(self, name: str, cluster_id: str) -> None:
        self.name = name
        self.cluster_id = cluster_id
        self.graph = QuotaGraph()
        """Its Workloads hold quota by their key, and what is on its way by the sender's token."""
        self.copies: dict[tuple[JobKind, Key], Object] = {}
        self.deleting: set[str] = set()
        """The UIDs of copies that are being collected."""
        self.leaving: set[Key] = set()
        """Workloads that still hold quota for a copy that has ended."""
        self.has_more_room = False
        self.last_admission = 0.0
        self.never: dict[Shape, tuple[Reason, ...]] = {}
        """Why it could never run a shape. Kept until configuration changes, here or at the hub."""
        self._workloads: dict[str, Object] = {}  # by their job's UID
        self._owners: dict[Key, str] = {}
        self._starting: dict[Hashable, float] = {}
        self._delay = self._delay_at = 0.0

    def apply_copy(self, kind: JobKind, key: Key, copy: Object | None) -> Object | None:
        """Returns the copy, or the last that was seen of one that is gone."""
        if copy is not None:
            self.copies[kind, key] = copy
        elif copy := self.copies.pop((kind, key), None):
            self.deleting.discard(copy["metadata"]["uid"])
        return copy

    def copy_ended(self, copy_uid: str) -> None:
        if holder := self.holder_for(copy_uid):
            self.leaving.add(holder.key)

    def apply_workload(self, key: Key, workload: Object | None) -> str | None:
        """Returns the UID of the job that it is for."""
        owner = self._owners.pop(key, None)
        if owner in self._workloads and key_of(self._workloads[owner]) == key:
            del self._workloads[owner]
        if workload and (owner := labels_of(workload).get(labels.JOB_UID)):
            self._owners[key], self._workloads[owner] = owner, workload
        try:
            holder = holder_of(key, workload) if workload else None
        except FieldError:
            holder = None
        if holder is None:
            self.leaving.discard(key)
            self.release(key)
        else:
            old = self.graph.holders.get(key)
            self.has_more_room |= old is not None and old.usage != holder.usage
            self.graph.hold(holder)
        return owner

    def workload_of(self, copy_uid: str) -> Object | None:
        return self._workloads.get(copy_uid)

    def holder_for(self, copy_uid: str) -> Holder | None:
        workload = self._workloads.get(copy_uid)
        return self.graph.holders.get(key_of(workload)) if workload else None

    def release(self, key: Hashable, *, replaced_by: Holder | None = None) -> None:
        if (old := self.graph.release(key)) is not None:
            self.has_more_room |= replaced_by is None or replaced_by.usage != old.usage

    @property
    def is_busy(self) -> bool:
        return len(self._starting) >= _STARTING_AT_ONCE

    def began_starting(self, token: Hashable, now: float) -> None:
        self._starting[token] = now

    def ceased_starting(self, token: Hashable, now: float, *, admitted: bool = False) -> None:
        self.has_more_room |= self.is_busy and token in self._starting
        if (since := self._starting.pop(token, None)) is not None and admitted:
            self.last_admission = now
            self.note_delay(now - since, now)

    def note_delay(self, seconds: float, now: float) -> None:
        usual = self._usual_delay(now)
        self._delay, self._delay_at = usual + _NEWEST_DELAY_WEIGHT * (seconds - usual), now

    def expected_delay(self, now: float) -> float:
        """From what it lately took to admit, and from how long its oldest job has waited."""
        return max(self._usual_delay(now), now - next(iter(self._starting.values()), now))

    def _usual_delay(self, now: float) -> float:
        # It fades, or a worker that was once slow would never get the job that clears its name.
        faded: float = 0.5 ** (max(0, now - self._delay_at) / _DELAY_HALF_LIFE_SECONDS)
        return self._delay * faded
