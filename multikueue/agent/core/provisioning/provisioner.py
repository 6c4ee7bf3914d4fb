"""Answers the provisioning checks of Workloads, and keeps the objects that the answers rest on."""

from collections.abc import Iterator, Mapping

from multikueue.agent.core import requests
from multikueue.agent.core.cache import Cache
from multikueue.agent.core.provisioning import verdicts
from multikueue.agent.core.provisioning.check_keeper import CheckKeeper
from multikueue.agent.core.provisioning.order import Order, request_key, was_made_for
from multikueue.agent.core.requests import Request
from multikueue.agent.core.status import checks
from multikueue.agent.core.status.draft import Draft
from multikueue.model.conditions import is_true
from multikueue.model.objects import Key, Object, controller_of, dig, is_terminating, key_of
from multikueue.model.resources import (
    POD_TEMPLATE,
    PROVISIONING_CONFIG,
    PROVISIONING_REQUEST,
    RESOURCE_FLAVOR,
    WORKLOAD,
    Resource,
)
from multikueue.model.workload_states import checks_of

MADE = (PROVISIONING_REQUEST, POD_TEMPLATE)
PROVISIONING = (PROVISIONING_CONFIG, *MADE)
"""Watched only once an AdmissionCheck calls for them."""

_Ref = tuple[Resource, Key]


class Provisioner:
    def __init__(self, caches: Mapping[Resource, Cache]) -> None:
        self._caches = caches
        self.keeper = CheckKeeper(caches)
        self._made: dict[Key, dict[_Ref, Object]] = {}  # by the Workload that owns them

    @property
    def owners(self) -> list[Key]:
        return list(self._made)

    def made_changed(self, resource: Resource, key: Key, old: Object | None) -> set[Key]:
        """Returns the Workloads that this concerns."""
        new = self._caches[resource].objects.get(key)
        before, after = _workload_of(old), _workload_of(new)
        if before:
            del self._made[before][resource, key]
            if not self._made[before]:
                del self._made[before]
        if new and after:
            self._made.setdefault(after, {})[resource, key] = new
        return {each for each in (before, after) if each}

    def answer(self, draft: Draft, obstacle: str | None) -> None:
        """For a Workload that holds quota. `obstacle` is why its last write was refused."""
        workload = draft.workload
        for check in self._checks(workload):
            order, request = self._order(workload, check), self._request(workload, check)
            if order and request:
                change = verdicts.verdict(order, request)
            elif check["state"] == "Ready":
                change = verdicts.revocation(request) if request else {}
            elif order is None:
                change = {"message": self.keeper.why_inactive(check["name"])}
            elif not order.groups:
                change = {"state": "Ready", "message": "Its pods need no provisioned resource"}
            else:
                change = {"message": obstacle or ""}
            checks.update(draft, check["name"], change)

    def next_request(self, key: Key, workload: Object | None) -> Request | None:
        """`workload` is as stored, and is None unless it is live."""
        if not self.keeper.is_synced:
            return None
        made = self._made.get(key, {})
        kept = set(self._in_use(workload)) if workload else set()
        # A request goes before its templates, so the autoscaler never misses one of those.
        for ref in sorted(made.keys() - kept, key=lambda ref: (MADE.index(ref[0]), ref[1])):
            if not is_terminating(made[ref]):
                return requests.delete(ref[0], made[ref])
        for resource, obj in self._wanted(workload) if workload else ():
            if (resource, key_of(obj)) not in made:
                return requests.create(resource, obj)
            if (resource, key_of(obj)) not in kept:
                break  # its name is not free yet
        return None

    def _in_use(self, workload: Object) -> Iterator[_Ref]:
        made = self._made.get(key_of(workload), {})
        for check in self._checks(workload):
            templates = []
            if request := self._request(workload, check):
                yield PROVISIONING_REQUEST, key_of(request)
                names = (each["podTemplateRef"]["name"] for each in request["spec"]["podSets"])
                templates = [(key_of(request)[0], name) for name in names]
            elif order := self._order(workload, check):
                templates = order.template_keys
            for key in templates:
                if _is_current(made.get((POD_TEMPLATE, key)), workload):
                    yield POD_TEMPLATE, key

    def _wanted(self, workload: Object) -> Iterator[tuple[Resource, Object]]:
        for check in self._checks(workload):
            order = self._order(workload, check) if check["state"] == "Pending" else None
            if order and order.groups and not self._request(workload, check):
                for template in order.templates(self._caches[RESOURCE_FLAVOR].objects):
                    yield POD_TEMPLATE, template
                yield PROVISIONING_REQUEST, order.request()

    def _checks(self, workload: Object) -> list[Object]:
        """Those that are ours to answer now."""
        if not self.keeper.is_synced or is_true(workload, "Evicted"):
            return []
        listed = checks_of(workload) if dig(workload, "status", "admission") else ()
        return [check for check in listed if self.keeper.is_ours(check["name"])]

    def _order(self, workload: Object, check: Object) -> Order | None:
        config = self.keeper.config_of(check["name"])
        return Order(workload, check, config) if config else None

    def _request(self, workload: Object, check: Object) -> Object | None:
        """The one that counts. An edit of the config takes no nodes from a check that has them."""
        ref = PROVISIONING_REQUEST, request_key(workload, check)
        request = self._made.get(key_of(workload), {}).get(ref)
        if request is None or not _is_current(request, workload):
            return None
        order = self._order(workload, check)
        return (
            request if check["state"] == "Ready" or (order and order.is_met_by(request)) else None
        )


def _is_current(obj: Object | None, workload: Object) -> bool:
    return bool(obj and not is_terminating(obj) and was_made_for(obj, workload))


def _workload_of(obj: Object | None) -> Key | None:
    owner = controller_of(obj) if obj else None
    if obj and owner and owner["kind"] == WORKLOAD.kind:
        return key_of(obj)[0], owner["name"]
    return None
