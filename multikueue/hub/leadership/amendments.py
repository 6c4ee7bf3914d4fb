"""The pods that join or leave a large PodGroup while it is incomplete.

To rewrite the group for each would take a time that grows with the square of its size. So each is
stored as a small amendment, and those are folded in together: within seconds, or as soon as anyone
needs the group. No job runs on an amendment, since a group's last pod is never one.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from multikueue.model.kinds.builtin.pod_group import POD_GROUP, members_of, role_of
from multikueue.model.objects import Key, Object
from multikueue.model.resources import Resource
from multikueue.store.collection import Entry
from multikueue.store.database import Database

AMENDMENT = Resource("multikueue.dev", "v1alpha1", "Amendment", "amendments", namespaced=True)
"""Named after its pod. It is stored, and never served."""

_GROUPS = POD_GROUP.resource
_FEWEST_PODS = 16
_PAUSE_SECONDS_FOR_A_POD = 0.004  # a larger group costs more to write, and so is written less often


@dataclass
class Draft:
    """Enough of a group, with its amendments, to judge the next pod by."""

    entry: Entry
    sample: Object
    """The group with only its first pod."""
    roles: set[str]
    present: int
    size_in_bytes: int
    amendments: list[Entry] = field(default_factory=list)


class Amendments:
    def __init__(self, database: Database, put: Callable[[Resource, Object], object]) -> None:
        self._database = database
        self._put = put
        self._drafts: dict[Key, Draft] = {}
        self._has_drafts = asyncio.Event()

    def begin(self, key: Key, group: Object) -> None:
        """With a group as it was just staged. A small or a complete one gets no draft."""
        members, entry = members_of(group), self._database.latest(_GROUPS, key)
        is_large = len(group["spec"]["pods"]) >= _FEWEST_PODS  # the deleted are stored too
        if entry and is_large and len(members) < group["spec"]["size"]:
            spec = {"size": group["spec"]["size"], "pods": members[:1]}
            sample, roles = {"metadata": group["metadata"], "spec": spec}, {*map(role_of, members)}
            self._drafts[key] = Draft(entry, sample, roles, len(members), len(entry.body))
            self._has_drafts.set()

    def draft_of(self, key: Key) -> Draft | None:
        """Only if the stored group has not changed since."""
        draft = self._drafts.get(key)
        return draft if draft and draft.entry is self._database.latest(_GROUPS, key) else None

    def add(self, draft: Draft, name: str, pod: Object | None) -> None:
        """With no `pod`, the one of that name leaves."""
        namespace, group = draft.entry.key
        about = {"group": group, "groupUid": draft.sample["metadata"]["uid"], "pod": pod}
        metadata = {"namespace": namespace, "name": name}
        entry = self._database.put(AMENDMENT, {"metadata": metadata} | about)
        draft.amendments.append(entry)
        draft.present += 1 if pod else -1
        draft.size_in_bytes += len(entry.body)

    def fold(self, key: Key) -> None:
        if draft := self._drafts.pop(key, None):
            # They may have gone with their namespace, and another group's have taken their names.
            latest = partial(self._database.latest, AMENDMENT)
            self._fold(key, [each for each in draft.amendments if latest(each.key) is each])

    def fold_for_pod(self, pod: Key) -> None:
        if amendment := self._database.latest(AMENDMENT, pod):
            self.fold((pod[0], amendment.object()["group"]))

    def fold_namespace(self, namespace: str) -> None:
        """The empty one stands for all."""
        for key in [each for each in self._drafts if namespace in ("", each[0])]:
            self.fold(key)

    def fold_leftovers(self) -> None:
        """Those of the last leader."""
        by_group = defaultdict[Key, list[Entry]](list)
        for entry in sorted(self._database.all_latest(AMENDMENT), key=lambda each: each.version):
            by_group[entry.key[0], entry.object()["group"]].append(entry)
        for key, entries in by_group.items():
            self._fold(key, entries)

    async def run(self) -> None:
        while True:
            await self._has_drafts.wait()
            sizes = (each.sample["spec"]["size"] for each in self._drafts.values())
            await asyncio.sleep(max(sizes, default=0) * _PAUSE_SECONDS_FOR_A_POD)
            self._has_drafts.clear()
            for key in list(self._drafts):
                self.fold(key)
                await asyncio.sleep(0)

    def _fold(self, key: Key, entries: Sequence[Entry]) -> None:
        """The group is written first, and a second fold changes nothing, so a crash loses none."""
        if entries and (stored := self._database.latest(_GROUPS, key)):
            group = stored.object()
            found = (each.object() for each in entries)
            its = [each for each in found if each["groupUid"] == group["metadata"]["uid"]]
            if (spec := _amended(group, its)) != group["spec"]:
                self._put(_GROUPS, group | {"spec": spec})
        for entry in entries:
            self._database.delete(AMENDMENT, entry.key)


def _amended(group: Object, amendments: Sequence[Object]) -> Object:
    spec: Object = dict(group["spec"])
    present = {pod["metadata"]["name"] for pod in members_of(group)}
    pods = {each["metadata"]["name"]: each["pod"] for each in amendments}
    if left := [name for name, pod in pods.items() if not pod and name in present]:
        spec["deleted"] = [*spec.get("deleted", ()), *left]
    if joined := [pod for name, pod in pods.items() if pod and name not in present]:
        spec["pods"] = [*members_of({"spec": spec}), *joined]
        spec.pop("deleted", None)
    return spec
