"""The ProvisioningRequest and PodTemplates that one check makes for one reservation of quota."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import msgspec

from multikueue.agent.core.jobs import job_control
from multikueue.agent.core.jobs.job_workload import admitted_counts, are_alike
from multikueue.model import labels
from multikueue.model.decoding import decode
from multikueue.model.kueue import provisioning
from multikueue.model.kueue.provisioning import ConfigSpec, MergePolicy
from multikueue.model.labels import PROVISIONING_PREFIX
from multikueue.model.objects import (
    Key,
    Object,
    annotations_of,
    controller_of,
    dig,
    key_of,
    merge_patch,
    uid_of,
)
from multikueue.model.pods.requests import CONTAINERS, PodResources
from multikueue.model.resources import WORKLOAD

_LONGEST_PLAIN_NAME = 247  # which leaves room for a hash, as in Kueue
_PLACEMENT = ("resources", "nodeSelector", "tolerations", "affinity", "resourceClaims")


@dataclass(frozen=True)
class Order:
    workload: Object
    """It holds quota."""
    check: Object
    """Its entry in the Workload's `admissionChecks`."""
    config: ConfigSpec

    @property
    def attempt(self) -> int:
        return int(self.check.get("retryCount", 0)) + 1

    @property
    def key(self) -> Key:
        return request_key(self.workload, self.check)

    @cached_property
    def groups(self) -> list[list[Object]]:
        """The pod sets that need nodes. Those of a group share a PodTemplate."""
        counts, policy = admitted_counts(self.workload), self.config.pod_set_merge_policy
        groups: list[list[Object]] = []
        for pod_set in self.workload["spec"]["podSets"]:
            if counts[pod_set["name"]] and _uses(pod_set, self.config.managed_resources):
                alike = (group for group in groups if _may_merge(group[0], pod_set, policy))
                if group := next(alike, None):
                    group.append(pod_set)
                else:
                    groups.append([pod_set])
        return groups

    @property
    def template_keys(self) -> list[Key]:
        namespace, request = self.key
        return [(namespace, _shortened(f"ppt-{request}-{g[0]['name']}")) for g in self.groups]

    def templates(self, flavors: Mapping[Key, Object]) -> Iterator[Object]:
        for key, (pod_set, *_) in zip(self.template_keys, self.groups, strict=True):
            template = job_control.as_admitted(self.workload, pod_set, flavors)
            yield {"metadata": self._metadata(key), "template": _with_requests(template)}

    def request(self) -> Object:
        counts = admitted_counts(self.workload)
        pod_sets = [
            {"podTemplateRef": {"name": name}, "count": sum(counts[p["name"]] for p in group)}
            for (_, name), group in zip(self.template_keys, self.groups, strict=True)
        ]
        spec = {
            "provisioningClassName": self.config.provisioning_class_name,
            "parameters": self.config.parameters | self._overrides,
            "podSets": pod_sets,
        }
        return {"metadata": self._metadata(self.key), "spec": spec}

    def is_met_by(self, request: Object) -> bool:
        """Whether a request still says what the config does."""
        spec, overrides = request["spec"], self._overrides
        wanted = {name: v for name, v in self.config.parameters.items() if name not in overrides}
        return bool(
            spec["provisioningClassName"] == self.config.provisioning_class_name
            and wanted.items() <= spec.get("parameters", {}).items()
        )

    @property
    def _overrides(self) -> dict[str, str]:
        found = provisioning.parameter_annotations(annotations_of(self.workload))
        return {name.removeprefix(PROVISIONING_PREFIX): v for name, v in found.items()}

    def _metadata(self, key: Key) -> Object:
        owner = {
            **WORKLOAD.type_meta,
            "name": key_of(self.workload)[1],
            "uid": uid_of(self.workload),
            "controller": True,
        }
        return {
            "namespace": key[0],
            "name": key[1],
            "labels": {labels.MANAGED: "true"},
            "annotations": {labels.RESERVATION: _reservation(self.workload)},
            "ownerReferences": [owner],
        }


def request_key(workload: Object, check: Object) -> Key:
    namespace, name = key_of(workload)
    return namespace, _shortened(f"{name}-{check['name']}-{check.get('retryCount', 0) + 1}")


def was_made_for(obj: Object, workload: Object) -> bool:
    """For its present reservation. An earlier one used the same names, maybe for other flavors.

    What Kueue left on this cluster has no mark, and is taken over.
    """
    owner, mark = controller_of(obj), annotations_of(obj).get(labels.RESERVATION)
    return dig(owner, "uid") == uid_of(workload) and mark in (None, _reservation(workload))


def _reservation(workload: Object) -> str:
    status = workload["status"]
    facts = (
        workload["spec"]["podSets"],
        admitted_counts(workload),
        [part.get("flavors", {}) for part in status["admission"].get("podSetAssignments", ())],
        sum(each["count"] for each in dig(status, "schedulingStats", "evictions") or ()),
    )
    return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()[:16]


def _shortened(name: str) -> str:
    if len(name) <= _LONGEST_PLAIN_NAME:
        return name
    digest = hashlib.sha1(name.encode(), usedforsecurity=False).hexdigest()[:5]
    return f"{name[:_LONGEST_PLAIN_NAME].rstrip('.')}-{digest}"


def _uses(pod_set: Object, managed: list[str]) -> bool:
    pod = decode(pod_set["template"].get("spec"), PodResources, "the Workload's template")
    named = {
        name
        for each in (*pod.containers, *(pod.init_containers or ()))
        if each.resources
        for name in (each.resources.requests or {}) | (each.resources.limits or {})
    }
    return not managed or not named.isdisjoint(managed)


def _may_merge(first: Object, second: Object, policy: MergePolicy | None) -> bool:
    ours, theirs = first["template"], second["template"]
    if policy == "IdenticalWorkloadSchedulingRequirements":
        ours, theirs = _requirements(ours), _requirements(theirs)
    return policy is not None and are_alike(ours, theirs)


def _requirements(template: Object) -> Object:
    pod = _with_requests(template)["spec"]
    return {field: pod.get(field) for field in _PLACEMENT} | {
        field: [{"requests": each["resources"]["requests"]} for each in pod[field]]
        for field in CONTAINERS
    }


def _with_requests(template: Object) -> Object:
    """The API server takes a missing request from the limit in a pod, but not in a template."""

    def filled(container: Object) -> Object:
        limits, requests = (dig(container, "resources", n) or {} for n in ("limits", "requests"))
        return dict(merge_patch(container, {"resources": {"requests": limits | requests}}))

    pod = template["spec"]
    containers = {field: [*map(filled, pod.get(field) or ())] for field in CONTAINERS}
    return template | {"spec": pod | containers}
