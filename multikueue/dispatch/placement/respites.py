"""For how long a cluster may be kept, and how long it then rests, since it idles meanwhile."""

import math
from dataclasses import dataclass

from multikueue.dispatch.placement.reservation import Reservation
from multikueue.dispatch.world import World
from multikueue.model.timers import backoff

_HOUR = 3600
_DOUBT_SECONDS = 12 * _HOUR  # what still runs there by then may never end
_LONGEST_DRAIN_SECONDS = 48 * _HOUR
_LONGEST_REST_SECONDS = 7 * 24 * _HOUR


@dataclass
class _Failures:
    """Of handing one cluster on, since that last led to a start there."""

    lapses: int = 0
    paused_until: float = -math.inf
    seconds: float = 0
    """For which it was kept in vain since the last lapse."""


class Respites:
    def __init__(self, world: World) -> None:
        self._world = world
        self._failures: dict[str, _Failures] = {}

    def may_hand_on(self, cluster: str) -> bool:
        failures = self._failures.get(cluster)
        return not failures or self._world.now() >= failures.paused_until

    def is_in_doubt(self, drain: Reservation) -> bool:
        is_old = self._world.now() - drain.began_at >= _DOUBT_SECONDS
        return is_old and not drain.is_nearly_ready()

    def deadline(self, reservation: Reservation) -> float:
        if reservation.drains:
            return reservation.began_at + _LONGEST_DRAIN_SECONDS
        spent = self._failures.get(reservation.mirror.name, _Failures()).seconds
        return reservation.began_at + _DOUBT_SECONDS - spent

    def rest_after(self, drain: Reservation) -> float:
        lasted = self._world.now() - drain.began_at
        return min(lasted * (1 / self._world.policy.reserve_share - 1), _LONGEST_REST_SECONDS)

    def ended(self, reservation: Reservation) -> None:
        """Each pause is longer, or a job that never ends would idle the cluster half the time."""
        now, mirror, run = self._world.now(), reservation.mirror, reservation.holder.run
        if run and run.cluster_id == mirror.cluster_id:
            self._failures.pop(mirror.name, None)
        elif not reservation.drains and mirror.name in self._world.federation.workers:
            has_lapsed = now >= self.deadline(reservation)
            its = self._failures.setdefault(mirror.name, _Failures())
            its.seconds += now - reservation.began_at
            if has_lapsed:
                pause = backoff(its.lapses + 1, first=_DOUBT_SECONDS, longest=_LONGEST_REST_SECONDS)
                self._failures[mirror.name] = _Failures(its.lapses + 1, now + pause)

    def forget_removed(self) -> None:
        for gone in self._failures.keys() - self._world.federation.workers.keys():
            del self._failures[gone]
