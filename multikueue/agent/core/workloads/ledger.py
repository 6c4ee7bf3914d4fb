"""Who waits and who holds quota: what is stored, and what is decided but not stored yet."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.queueing.decisions import Failed, Preempting, Reserved
from multikueue.admission.queueing.groups import Waiting
from multikueue.admission.queueing.scheduler import Scheduler
from multikueue.admission.quota.holders import Holder
from multikueue.admission.reasons import Barred, describe
from multikueue.admission.workloads import admission_of, holder_of, queue_time
from multikueue.agent.core.configuration import Configuration
from multikueue.agent.core.policy import Policy
from multikueue.agent.core.status import checks, transitions
from multikueue.agent.core.topology.revisions import Revisions
from multikueue.agent.core.workloads.lifecycle import Cause
from multikueue.agent.core.workloads.preemptors import Preemptors
from multikueue.model import labels
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.errors import FieldError
from multikueue.model.hardware.colocation import RECLAIMED, Tier, opted_in
from multikueue.model.objects import (
    Key,
    Object,
    annotations_of,
    created_at,
    dig,
    uid_of,
    version_of,
)
from multikueue.model.pods.device_claims import check_no_claims
from multikueue.model.quantity import format_amount
from multikueue.model.timers import Timers
from multikueue.model.workload_states import is_active

_TIMED_OUT = "PodsReadyTimeout"
_NOT_READY = Cause("Waiting", "waiting for the pods of every admitted workload to be ready")
_NO_LONGER_LENT = Cause(RECLAIMED, "Colocation has been turned off")


class _Reservation(NamedTuple):
    admission: Object
    shape: Shape


class Ledger:
    def __init__(
        self, configuration: Configuration, policy: Policy, revisions: Revisions, timers: Timers
    ) -> None:
        self.revisions = revisions
        self._configuration = configuration
        self._graph = configuration.graph
        self._allows_claims = policy.uncounted_resource_claims
        self._wait = policy.wait_for_pods_ready
        self._blocks = bool(self._wait and self._wait.block_admission)
        self.scheduler = Scheduler(self._graph, nominator=self._nominate, confirm=self._confirm)
        self._backlog = self.scheduler.backlog
        self._preemptors = Preemptors(self._backlog, timers)
        self._seen: dict[Key, tuple[str, str]] = {}  # UID and version
        self._reservations: dict[Key, _Reservation] = {}
        self._bars: dict[Key, Cause] = {}
        self._unready: set[Key] = set()
        self.preemptions: dict[Key, Cause] = {}
        self._now = 0.0

    def follow(self, key: Key, workload: Object, *, may_queue: bool, tier: Tier | None) -> None:
        """Take in a Workload as it is stored. `tier` is that of its job's colocation profile."""
        seen = uid_of(workload), version_of(workload)
        before = self._seen.get(key, seen)
        if before[0] != seen[0]:
            self.forget(key)
        elif before == seen and key in self._reservations:
            return  # its write may be on its way
        self._seen[key] = seen
        self._bars.pop(key, None)
        try:
            holder = holder_of(key, workload)
            shape = None if holder or not may_queue else self._shape_if_queued(key, workload)
        except FieldError as error:
            holder = shape = None
            self._bars[key] = Cause("Inadmissible", str(error))
        if shape and (tier or any(each.tier for each in shape.pod_sets)):
            shape = self._with_loans(key, shape, tier)
        if key in self._reservations and self._reservations[key].shape == shape:
            return  # an edit overtook the write, but the decision still stands
        if holder:
            self._hold(holder, workload)
        else:
            self.release(key)
        if shape:
            self._backlog.add(key, shape, self._queue_time(workload))
        else:
            self._dequeue(key)

    def forget(self, key: Key) -> None:
        self.release(key)
        self._dequeue(key)
        self._seen.pop(key, None)
        self._bars.pop(key, None)

    def release(self, key: Key) -> None:
        self._graph.release(key)
        self._reservations.pop(key, None)
        self.preemptions.pop(key, None)
        self.revisions.forget(key)
        self._set_ready(key)

    def evict(self, key: Key, cause: Cause) -> None:
        """A holder, for no other Workload's sake."""
        self.preemptions[key] = cause
        self._graph.mark_evicted(key)

    def cycle(self, now: float) -> Iterator[tuple[Key, bool]]:
        """The Workloads that were decided on, each with whether quota moved or is to move."""
        self._now = now
        for decision in self.scheduler.cycle(now):
            key = decision.waiting.key
            match decision:
                case Reserved(waiting, nomination, holder):
                    admission = admission_of(holder.queue, nomination.assignment)
                    self._reservations[key] = _Reservation(admission, waiting.shape)
                    self._preemptors.forget(key)
                    yield key, True
                case Preempting(waiting, nomination, evict):
                    self._preemptors.remember(waiting, nomination)
                    for victim in evict:
                        message = f"Preempted to make room for Workload {'/'.join(key)}"
                        self.preemptions[victim.holder.key] = Cause(victim.reason, message)
                        yield victim.holder.key, True
                    yield key, False
                case Failed():
                    yield key, False

    def admission(self, key: Key) -> Object | None:
        return self._reservations[key].admission if key in self._reservations else None

    def refusal(self, key: Key) -> Cause | None:
        """Why it waits. It names no place in line, which would change with every admission."""
        if (waiting := self._backlog.get(key)) is None:
            return self._bars.get(key)
        route = self._graph.route(waiting.shape.local_queue)
        if isinstance(route, Barred):
            unselected = route.code == "NamespaceNotSelected"
            return Cause("Pending" if unselected else "Inadmissible", route.message)
        if self.scheduler.has_work():
            return None  # it may be about to go
        verdict = self._backlog.verdict(key)
        if verdict and verdict.nomination.assignment.fits and self._unready:
            return _NOT_READY
        if verdict is None or (verdict.nomination.victims and verdict.waiting is not waiting):
            return Cause("Pending", f"waiting its turn in ClusterQueue {route.name}")
        return Cause("Pending", describe(verdict.reasons))

    def requests(self, key: Key) -> list[Object] | None:
        """A waiting Workload's `status.resourceRequests`."""
        if (waiting := self._backlog.get(key)) is None:
            return None
        return [
            {"name": p.name, "resources": {r: format_amount(r, x * p.count) for r, x in p.requests}}
            for p in waiting.shape.pod_sets
        ]

    def _shape_if_queued(self, key: Key, workload: Object) -> Shape | None:
        requeued = find_condition(workload, "Requeued")
        if (
            not is_active(workload)
            or dig(workload, "status", "admission")
            or is_true(workload, "DeactivationTarget")
            or (requeued and requeued["status"] == "False")
            or transitions.requeue_time(workload) is not None
        ):
            return None
        if gate := annotations_of(workload).get(labels.ADMISSION_GATED_BY):
            self._bars[key] = Cause("AdmissionGated", f"admission is gated by {gate}")
        elif failed := checks.in_state(workload, "Retry", "Rejected"):
            self._bars[key] = Cause("Pending", checks.describe(failed))
        elif not self._allows_claims:
            for index, pod_set in enumerate(workload["spec"]["podSets"]):
                check_no_claims(pod_set.get("template"), f"spec.podSets[{index}].template")
        return None if key in self._bars else self._configuration.shape_of(workload)

    def _with_loans(self, key: Key, shape: Shape, tier: Tier | None) -> Shape | None:
        if (obstacle := self._configuration.why_no_loans(key[0])) is None:
            return replace(shape, pod_sets=opted_in(shape.pod_sets, tier))
        if any(each.tier for each in shape.pod_sets):  # its pods can run on nothing else
            self._bars[key] = Cause("Inadmissible", f"it cannot have lent capacity: {obstacle}")
            return None
        return shape

    def _is_borrower(self, holder: Holder) -> bool:
        flavors = (self._graph.catalog.flavors.get(name) for name, _ in holder.usage)
        return any(flavor and labels.COLOCATION in flavor.labels for flavor in flavors)

    def _queue_time(self, workload: Object) -> float:
        keeps_place = self._wait and self._wait.requeue_timestamp == "Creation"
        if keeps_place and (find_condition(workload, "Evicted") or {}).get("reason") == _TIMED_OUT:
            return created_at(workload)
        return queue_time(workload)

    def _hold(self, holder: Holder, workload: Object) -> None:
        key = holder.key
        self._reservations.pop(key, None)
        if holder.evicted:
            self.preemptions.pop(key, None)
        elif not self._configuration.lends and self._is_borrower(holder):
            self.preemptions[key] = _NO_LONGER_LENT
        # Stored times are whole seconds, which cannot say which of two victims came later.
        known = self._graph.holders.get(key, holder)
        evicted = holder.evicted or key in self.preemptions
        footprint = self.revisions.footprint(workload)
        self._graph.hold(
            replace(holder, reserved_at=known.reserved_at, evicted=evicted, footprint=footprint)
        )
        if is_true(workload, "PodsReady"):
            self._set_ready(key)
        elif self._blocks:
            self._unready.add(key)

    def _dequeue(self, key: Key) -> None:
        self._backlog.remove(key)
        self._preemptors.forget(key)

    def _set_ready(self, key: Key) -> None:
        if key in self._unready:
            self._unready.remove(key)
            if not self._unready:
                self._backlog.wake_all(hopeless=False)

    def _nominate(self, waiting: Waiting) -> Nomination:
        return self._preemptors.nominate(waiting, self._now)

    def _confirm(self, waiting: Waiting, _: Nomination) -> bool:
        if self._unready:
            return False
        if self._blocks:
            self._unready.add(waiting.key)
        return True
