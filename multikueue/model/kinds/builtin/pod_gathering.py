"""A worker's pods of one group, as one PodGroup. Each pod is read once, when it changes.

A group is made again at each change of a pod, so that must not take longer for a larger one. Its
long parts are kept up to date in place, and are not copied.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.kinds.builtin.pod_group import (
    EACH_STANDS_FOR,
    POD_GROUP,
    group_of,
    is_going,
    is_kept,
    needs_keeping,
    role_of,
    size_of,
)
from multikueue.model.kinds.gates import is_gated, without_gates
from multikueue.model.objects import Key, Object, annotations_of, dig, key_of, labels_of
from multikueue.model.pods.phases import has_ended


class _Member(NamedTuple):
    place: Any
    lists: dict[str, Object]
    """Each list that it is in, and in what form."""
    tallies: tuple[tuple[str, str], ...]
    """Each tally in which it counts, and under what."""


class _InOrder:
    def __init__(self) -> None:
        self.pods: list[Object] = []
        self._places: list[Any] = []

    def add(self, place: Any, pod: Object) -> None:
        index = bisect_left(self._places, place)
        self._places.insert(index, place)
        self.pods.insert(index, pod)

    def remove(self, place: Any) -> None:
        index = bisect_left(self._places, place)
        del self._places[index], self.pods[index]


class Gathering:
    def __init__(
        self, order: Callable[[Object], Any], pods: Iterable[Object] = (), *, replaces_failed: bool
    ) -> None:
        """No two pods may be equal in `order`."""
        self._order = order
        self._replaces_failed = replaces_failed
        self._members: dict[Key, _Member] = {}
        self._lists = defaultdict[str, _InOrder](_InOrder)
        self._tallies = defaultdict[str, Counter[str]](Counter)
        for pod in pods:
            self.add(pod)

    def __len__(self) -> int:
        return len(self._members)

    def add(self, pod: Object) -> None:
        """In place of any earlier version."""
        if earlier := self._members.get(key_of(pod)):
            self._discount(earlier)
        member = self._members[key_of(pod)] = self._read(pod)
        for name, form in member.lists.items():
            self._lists[name].add(member.place, form)
        for name, value in member.tallies:
            self._tallies[name][value] += 1

    def remove(self, key: Key) -> None:
        self._discount(self._members.pop(key))

    def _discount(self, member: _Member) -> None:
        for name in member.lists:
            self._lists[name].remove(member.place)
        for name, value in member.tallies:
            self._tallies[name][value] -= 1
            if not self._tallies[name][value]:
                del self._tallies[name][value]

    @property
    def members(self) -> list[Object]:
        return self._pods("all")

    @property
    def first(self) -> Object:
        return self.members[0]

    @property
    def last(self) -> Object:
        return self.members[-1]

    def all_are(self, trait: str) -> bool:
        """Such as "gated" or "going"."""
        return self._tallies["traits"][trait] == len(self)

    def group(self, metadata: Object) -> Object:
        """`members` has the pods as they are, and `census` what else would take a look at each.

        Its lists of pods hold good only until the next `add` or `remove`.
        """
        size, usable = size_of(self.last), self._pods("usable")
        spec: Object = {"size": size, "suspend": self.all_are("gated")}
        if annotations_of(self.last).get(labels.FAST_ADMISSION) == "true":
            chosen, spec[EACH_STANDS_FOR] = usable[-1:][:size], size
        else:
            chosen = usable[:size] if len(usable) > size else usable
        return POD_GROUP.resource.manifest("") | {
            "metadata": metadata,
            "spec": spec | {"pods": chosen},
            "status": self._status(size),
            "members": self.members,
            "census": {
                "waiting": self._pods("waiting"),
                "running": self._pods("running"),
                "toKeep": self._pods("toKeep"),
                "kept": self._tallies["traits"]["kept"],
                "activeByRole": dict(self._tallies["active"]),
                "queues": len(self._tallies["queues"]),
            },
        }

    def _pods(self, name: str) -> list[Object]:
        return self._lists[name].pods

    def _status(self, size: int) -> Object:
        """A pod that is being deleted has no result, however it has ended."""
        traits, phases = self._tallies["traits"], self._tallies["phases"]
        kept, succeeded, failed = len(self) - traits["going"], phases["Succeeded"], phases["Failed"]
        is_final = not group_of(self.first) or traits["final"]
        has_end = size > 0 and not traits["serving"]
        status: Object = {"phase": "Pending" if self.all_are("gated") else "Running"}
        if has_end and succeeded >= size:
            status = {"phase": "Succeeded"}
        elif has_end and is_final and succeeded + failed == kept >= size:
            status = {"phase": "Failed", "message": f"{failed} of its {size} pods failed"}
        return status | {
            "active": self._tallies["active"].total(),
            "ready": traits["ready"] + succeeded,
            "missing": max(size - kept, 0),
            "succeeded": dict(self._tallies["succeeded"]) if has_end else {},
        }

    def _read(self, pod: Object) -> _Member:
        gated, ended, going, notes = (
            is_gated(pod),
            has_ended(pod),
            is_going(pod),
            annotations_of(pod),
        )
        phase = "" if going else dig(pod, "status", "phase") or ""
        lists = {
            "all": True,
            "usable": not (going or (self._replaces_failed and phase == "Failed")),
            "waiting": gated and not (ended or going),
            "running": not (gated or ended or going),
            "toKeep": ended and needs_keeping(pod),
        }
        traits = {
            "gated": gated,
            "going": going,
            "kept": is_kept(pod),
            "ready": not going and is_true(pod, "Ready"),
            "final": notes.get(labels.RETRIABLE) == "false",
            "serving": notes.get(labels.SERVING) == "true",
        }
        by_role = {"active": not (gated or ended), "succeeded": phase == "Succeeded"}
        tallies = (
            ("phases", phase),
            ("queues", labels_of(pod).get(labels.QUEUE_NAME, "")),
            *(("traits", name) for name in _true_in(traits)),
            *((name, role_of(pod)) for name in _true_in(by_role)),
        )
        forms = {name: _as_submitted(pod) if name == "usable" else pod for name in _true_in(lists)}
        return _Member(self._order(pod), forms, tallies)


def _true_in(answers: dict[str, bool]) -> tuple[str, ...]:
    return tuple(name for name, is_so in answers.items() if is_so)


def _as_submitted(pod: Object) -> Object:
    metadata = {key: pod["metadata"].get(key, {}) for key in ("name", "labels", "annotations")}
    spec = {key: value for key, value in without_gates(pod["spec"]).items() if key != "nodeName"}
    return {"metadata": metadata, "spec": spec}
