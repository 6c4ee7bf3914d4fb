"""Makes the pods that are to run on lent capacity ask for that capacity."""

import json

from multikueue.agent.webhook import pod_rules
from multikueue.model import labels
from multikueue.model.hardware.colocation import LENT_NAMES, TIERS, Tier
from multikueue.model.kinds.table import Kinds
from multikueue.model.objects import Object, dig, labels_of, merge_patch
from multikueue.model.pods.lent_resources import LENT, NOTHING
from multikueue.model.pods.requests import CONTAINERS
from multikueue.model.quantity import to_amount
from multikueue.model.resources import POD

HOOK = "borrow.pods.multikueue.dev"

# A pod has the first once its job is admitted, and the second if it is queued itself.
_OURS = (labels.POD_SET, labels.QUEUE_NAME)
_FIELDS = ("requests", "limits")
_KOORDINATORS_COPY = "node.koordinator.sh/extended-resource-spec"


def hook() -> Object:
    rule = {
        "apiGroups": [POD.group],
        "apiVersions": [POD.version],
        "resources": [POD.plural],
        "operations": ["CREATE"],
    }
    when = (
        f"object.spec.?nodeSelector[?'{labels.COLOCATION}'].orValue('') in {list(TIERS)}"
        f" && {list(_OURS)}.exists(label, object.metadata.?labels[?label].hasValue())"
    )
    conditions = [{"name": "selects-a-tier", "expression": when}]
    return {"name": HOOK, "rules": [rule], "matchConditions": conditions}


def selects_tier(pod: Object) -> bool:
    """Whether `hook` takes it."""
    is_ours = not labels_of(pod).keys().isdisjoint(_OURS)
    return is_ours and dig(pod, "spec", "nodeSelector", labels.COLOCATION) in TIERS


def as_created(kinds: Kinds, pod: Object) -> Object:
    """With colocation off only the hook that gates is asked, and a request names no hook."""
    is_queued = labels.QUEUE_NAME in labels_of(pod) and not kinds.is_part_of_job(pod)
    return as_borrower(pod_rules.CHANGES[POD](pod) if is_queued else pod)


def as_borrower(pod: Object) -> Object:
    """With the marks by which Koordinator's node daemon, if there is one, confines it.

    The plain resources are set to zero. Were they left out, a LimitRange would fill them in again,
    and a ResourceQuota would refuse the pod. The API server has by now filled in every default.
    """
    spec = pod["spec"]
    tier = spec["nodeSelector"][labels.COLOCATION]
    change: Object = {"nodeSelector": {labels.COLOCATION: None}}
    for field in spec.keys() & CONTAINERS:
        change[field] = [_renamed(container, tier) for container in spec[field]]
    if spec.get("resources"):
        whole = _renamed(spec, tier)["resources"]
        _hand_down(whole, change["containers"], change.get("initContainers", []), tier)
        change["resources"] = {
            field: {name: NOTHING for name in LENT if name in whole[field]}
            for field in whole.keys() & _FIELDS
        }
    marks = {
        labels.COLOCATION: tier,
        "koordinator.sh/qosClass": "BE",
        "koordinator.sh/priority-class": f"koord-{tier}",
    }
    metadata = {"labels": marks} | _note_for_koordinator(change["containers"])
    borrower: Object = merge_patch(pod, {"metadata": metadata, "spec": change})
    return borrower


def _renamed(holder: Object, tier: Tier) -> Object:
    """A container, or a pod's spec."""
    resources = dict(holder.get("resources") or {})
    for field in resources.keys() & _FIELDS:
        resources[field] = quantities = dict(resources[field])
        for name in quantities.keys() & LENT:
            if amount := to_amount(name, quantities[name]):
                quantities |= {name: NOTHING, LENT_NAMES[tier, name]: str(amount)}
    return holder | {"resources": resources}


def _hand_down(whole: Object, containers: list[Object], inits: list[Object], tier: Tier) -> None:
    """Only containers may ask for lent resources, so the first takes what the pod has beyond them.

    The pod's limit becomes that of each container that has none.
    """
    sidecars = [each for each in inits if each.get("restartPolicy") == "Always"]
    running = [each["resources"] for each in (*containers, *sidecars)]
    for name in (LENT_NAMES[tier, resource] for resource in LENT):
        shares = [_amount(each, "requests", name) for each in running]
        shares[0] += max(0, _amount(whole, "requests", name) - sum(shares))
        for each, share in zip(running, shares, strict=True):
            if limit := _amount(each, "limits", name) or _amount(whole, "limits", name):
                each.setdefault("limits", {})[name] = str(max(limit, share))
            if limit or share:  # a request that is left out would be filled in from the limit
                each.setdefault("requests", {})[name] = str(share)


def _amount(resources: Object, field: str, name: str) -> int:
    return to_amount(name, dig(resources, field, name) or 0)


def _note_for_koordinator(containers: list[Object]) -> Object:
    """Its daemon reads this as a container starts. Its own webhook, which writes it, has run."""
    names = [LENT_NAMES["batch", resource] for resource in LENT]
    found: Object = {}
    for container in containers:
        for field in _FIELDS:
            has = container["resources"].get(field, {})
            if lent := {name: has[name] for name in names if name in has}:
                found.setdefault(container["name"], {})[field] = lent
    return {"annotations": {_KOORDINATORS_COPY: json.dumps({"containers": found})}} if found else {}
