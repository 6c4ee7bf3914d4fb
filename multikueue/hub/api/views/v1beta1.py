"""Kueue's older `v1beta1`, served by conversion to and from the stored `v1beta2`."""

import dataclasses
from collections.abc import Mapping, Sequence

from multikueue.hub.api.views.objects import View, derived
from multikueue.hub.leadership.leader import Leader
from multikueue.model import labels, resources
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.objects import Object, annotations_of, dig
from multikueue.model.resources import Resource
from multikueue.store.collection import Entry

_STRATEGY = "admissionChecksStrategy"
_STOP_WORDS = {"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"}


class V1beta1(View):
    def __init__(self, current: View) -> None:
        super().__init__(dataclasses.replace(current.resource, version="v1beta1"), current.source)
        self._current = current

    def sources(self, leader: Leader) -> Sequence[Resource]:
        return self._current.sources(leader)

    def show(self, leader: Leader, source: Entry) -> Sequence[Entry]:
        objects = (shown.object() for shown in self._current.show(leader, source))
        return [derived(source, self.from_stored(obj)) for obj in objects]

    def source_name(self, fields: Mapping[str, str]) -> str | None:
        return self._current.source_name(fields)

    def from_stored(self, obj: Object) -> Object:
        _downgrade(self._current.resource, obj)
        return obj | {"apiVersion": self.resource.api_version}

    def to_stored(self, obj: Object) -> Object:
        if isinstance(spec := obj.get("spec"), dict):
            _upgrade(self._current.resource, spec)
        return obj | {"apiVersion": self._current.resource.api_version}


def _upgrade(resource: Resource, spec: Object) -> None:
    match resource:
        case resources.CLUSTER_QUEUE:
            _upgrade_queue(spec)
        case resources.ADMISSION_CHECK:
            spec.pop("retryDelayMinutes", None)
        case resources.MULTIKUEUE_CLUSTER:
            source = {n: spec.pop(n) for n in ("kubeConfig", "clusterProfileRef") if n in spec}
            spec.setdefault("clusterSource", source)


def _upgrade_queue(spec: Object) -> None:
    if (cohort := spec.pop("cohort", "")) != "":
        spec["cohortName"] = cohort
    if names := decode(spec.pop("admissionChecks", []), list[str], "spec.admissionChecks"):
        if _STRATEGY in spec:
            raise FieldError("spec.admissionChecks", f"cannot be set together with {_STRATEGY}")
        spec[_STRATEGY] = {"admissionChecks": [{"name": name} for name in names]}
    if isinstance(search := spec.get("flavorFungibility"), dict):
        search |= {n: "MayStopSearch" for n, word in _STOP_WORDS.items() if search.get(n) == word}


def _downgrade(resource: Resource, obj: Object) -> None:
    spec, status = obj.get("spec", {}), obj.get("status", {})
    match resource:
        case resources.CLUSTER_QUEUE:
            _rename(spec, "cohortName", "cohort")
            _downgrade_checks(obj)
        case resources.LOCAL_QUEUE:
            _rename(status, "flavorsUsage", "flavorUsage")
        case resources.MULTIKUEUE_CLUSTER:
            spec |= spec.pop("clusterSource")
        case resources.WORKLOAD:
            if reference := spec.pop("priorityClassRef", None):
                spec["priorityClassName"] = reference["name"]
                spec["priorityClassSource"] = f"{reference['group']}/{reference['kind'].lower()}"
            misspelled = "accumulatedPastExexcutionTimeSeconds"
            _rename(status, "accumulatedPastExecutionTimeSeconds", misspelled)


def _downgrade_checks(queue: Object) -> None:
    """There are two spellings, and `kubectl apply` can only edit the one that it wrote."""
    rules = dig(queue, "spec", _STRATEGY, "admissionChecks")
    applied = annotations_of(queue).get(labels.LAST_APPLIED, "")
    if rules and _STRATEGY not in applied and not any(rule.get("onFlavors") for rule in rules):
        del queue["spec"][_STRATEGY]
        queue["spec"]["admissionChecks"] = [rule["name"] for rule in rules]


def _rename(fields: Object, old: str, new: str) -> None:
    if old in fields:
        fields[new] = fields.pop(old)
