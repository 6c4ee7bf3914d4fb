"""A job as the dispatcher knows it. The manifest stays outside, so a waiting job is small."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.dispatch.jobs.ask import Ask
from multikueue.dispatch.jobs.records import Attempt, JobRecord, Milestone
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, is_newer
from multikueue.model.text import clipped


@dataclass(frozen=True, slots=True)
class Refusal:
    message: str
    invalid: bool
    only_provisioning: bool
    times: int
    first_at: float
    until: float
    doubted_until: float
    domains_freed: int | None = None
    """The worker's count of that name, if the job left it for want of a domain."""
    only_lent: bool = False
    """It was not lent to. Meanwhile it borrows nowhere, and may have any other capacity there."""


@dataclass(slots=True, eq=False)
class Run:
    """What is known of an attempt beyond its record. A new leader finds it all out again."""

    cluster_id: str
    times: dict[Milestone, float] = field(default_factory=dict)
    """Milestones that wait for the next save, since none is worth a commit of its own."""
    ticket: Key | None = None
    copy: Object | None = None
    mirrored: Object | None = None
    """The last `copy` whose status the job has taken in."""
    gone: bool = False
    busy: bool = False
    """A request is out, or a retry is timed."""
    outdated: bool = False
    """The worker has contradicted what we know of the copy, so look before acting."""
    failures: int = 0
    trouble: str = ""
    podless_generation: int | None = None
    """The copy's generation, if it had no live pod when that generation was inspected."""
    deactivated_version: str | None = None
    kept_from: Object | None = None
    """The last `copy` of a pod group whose ended pods have all been asked to stay."""
    is_unstarted: bool = False
    """Its pods were looked at, and none had started."""
    is_examined: bool = False

    def see(self, copy: Object) -> None:
        """Replies and watch events race, so keep whichever is newer."""
        if self.copy is None or is_newer(copy, self.copy):
            self.copy = copy


class Job(msgspec.Struct, eq=False, gc=False):
    """There may be a million, and nothing that one holds leads back to it, so the GC skips them."""

    kind: JobKind
    key: Key
    uid: str
    ask: Ask
    record: JobRecord
    status: Object
    shape: Shape | None = None
    """None if its priority is unknown."""
    run: Run | None = None
    """Set from placement to the end of the attempt."""
    tickets: tuple[Key, ...] = ()
    """Those that it needs: its race's, and its attempt's."""
    refusals: dict[str, Refusal] | None = None
    next_delay: float | None = None
    """The age at which it may go to more places."""

    @property
    def is_placed(self) -> bool:
        """Whether it has its global charge."""
        return self.run is not None or bool(self.tickets)

    def drop_ticket(self, key: Key | None) -> None:
        self.tickets = tuple(each for each in self.tickets if each != key)

    @property
    def wants_to_run(self) -> bool:
        is_held = self.ask.handling.suspended or self.ask.handling.lack
        return self.record.active and not is_held and self.record.finished_at is None

    def as_known_to(self, other: "Job") -> str:
        """Its name is its own team's business. An admin can find it by its UID."""
        if self.key[0] == other.key[0]:
            return "/".join(self.key)
        return f"job {self.uid} of another namespace"

    def with_attempt(self, attempt: Attempt) -> JobRecord:
        """Its record with this in place of the last attempt, and the milestones since passed."""
        times = self.run.times | attempt.times if self.run else attempt.times
        message = clipped(attempt.message)
        attempts = (*self.record.attempts[:-1], replace(attempt, times=times, message=message))
        return replace(self.record, attempts=attempts)


def in_order(jobs: Iterable[Job]) -> list[Job]:
    """By priority, and then by age."""
    return sorted(jobs, key=lambda j: (-j.shape.priority if j.shape else 0, j.record.received_at))
