"""Reads a status by its kind's signs, and keeps the hub's: that of the copy, as it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from multikueue.model.conditions import condition, with_condition
from multikueue.model.kinds.description import Sign, fields
from multikueue.model.kinds.kind import Result
from multikueue.model.objects import Object
from multikueue.model.paths import find, find_all, put

_MOST_BYTES = 256 * 2**10
_OURS = "multikueue.dev/"
_GIVEN_UP = Sign(condition=f"{_OURS}Failed")
"""Even a kind that never ends can be failed by the hub."""


def shows(signs: Sequence[Sign], job: Object) -> bool:
    return any(_shown(sign, job) is not None for sign in signs)


@dataclass(frozen=True)
class Statuses:
    succeeded: Sequence[Sign] = ()
    failure: Sequence[Sign] = ()
    active: Sequence[Sign] = ()
    message: str = "status.message"

    def result(self, job: Object) -> Result | None:
        for signs, succeeded in (((_GIVEN_UP, *self.failure), False), (self.succeeded, True)):
            for sign in signs:
                if (shown := _shown(sign, job)) is not None:
                    message = shown.get("message") or find(job, fields(self.message))
                    return Result(succeeded, message if isinstance(message, str) else "")
        return None

    def mirrored(
        self, status: Object, copy: Object | None, earlier_failures: int, now: float
    ) -> Object:
        theirs = find(copy, ("status",))
        if copy is None or not isinstance(theirs, dict):
            return {}
        ours = [c for c in status.get("conditions", ()) if c["type"].startswith(_OURS)]
        conditions = [c for c in _conditions(copy) if not c["type"].startswith(_OURS)] + ours
        merged = {name: value for name, value in theirs.items() if name != "conditions"}
        return _small(merged | ({"conditions": conditions} if conditions else {}))

    def failed(self, status: Object, reason: str, message: str, now: float) -> Object:
        """In the kind's own words too, for whatever waits on those."""
        for sign in (*self.failure[:1], _GIVEN_UP):
            if sign.condition:
                new = condition(sign.condition, True, reason, message, now)
                status = status | {"conditions": with_condition(status.get("conditions", []), new)}
            elif sign.field and sign.among and "*" not in sign.field:
                status = put(status, fields(sign.field)[1:], sign.among[0])
        return status

    def suspended(self, status: Object, holds: bool, now: float) -> Object:
        return status

    def failed_pods(self, status: Object) -> int:
        return 0

    def is_at_rest(self, copy: Object) -> bool:
        return not shows(self.active, copy)


def _small(status: Object) -> Object:
    """Without its largest fields, if need be. It is stored with the manifest, in one value."""
    sizes = {name: len(msgspec.json.encode(value)) for name, value in status.items()}
    while sum(sizes.values()) + sum(map(len, sizes)) > _MOST_BYTES:
        del sizes[max(sizes, key=lambda name: sizes[name] + len(name))]
    return {name: status[name] for name in sizes}


def _shown(sign: Sign, job: Object) -> Object | None:
    """The condition that shows it, or an empty one if a field does."""
    if sign.field is None:
        held = (c for c in _conditions(job) if c["status"] == "True")
        return next((c for c in held if c["type"] == sign.condition), None)
    values = find_all(job, fields(sign.field))
    return {} if any(each in sign.among if sign.among else each for each in values) else None


def _conditions(job: Object) -> list[Object]:
    """A CRD's may have any shape."""
    return [
        each
        for each in find_all(job, ("status", "conditions", "*"))
        if all(isinstance(find(each, (name,)), str) for name in ("type", "status"))
    ]
