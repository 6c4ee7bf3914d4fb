"""Makes the pods of a job that was admitted on lent capacity ask for that capacity."""

from multikueue.model import labels
from multikueue.model.colocation import LENT, LENT_NAMES, TIERS
from multikueue.model.objects import Object, dig, labels_of, merge_patch
from multikueue.model.quantity import to_amount
from multikueue.model.resources import POD


def hook() -> Object:
    rule = {
        "apiGroups": [POD.group],
        "apiVersions": [POD.version],
        "resources": [POD.plural],
        "operations": ["CREATE"],
    }
    when = f"object.spec.?nodeSelector[?'{labels.COLOCATION}'].orValue('') in {list(TIERS)}"
    return {
        "name": "borrow.pods.multikueue.dev",
        "rules": [rule],
        "objectSelector": {"matchExpressions": [{"key": labels.POD_SET, "operator": "Exists"}]},
        "matchConditions": [{"name": "selects-a-tier", "expression": when}],
    }


def selects_tier(pod: Object) -> bool:
    """Whether `hook` takes it."""
    is_admitted = labels.POD_SET in labels_of(pod)
    return is_admitted and dig(pod, "spec", "nodeSelector", labels.COLOCATION) in TIERS


def as_borrower(pod: Object) -> Object:
    """With the labels by which Koordinator's node daemon, if there is one, confines it."""
    spec = pod["spec"]
    tier = spec["nodeSelector"][labels.COLOCATION]
    marks = {
        labels.COLOCATION: tier,
        "koordinator.sh/qosClass": "BE",
        "koordinator.sh/priority-class": f"koord-{tier}",
    }
    names = {resource: LENT_NAMES[tier, resource] for resource in LENT}
    change: Object = {"nodeSelector": {labels.COLOCATION: None}}
    for field in spec.keys() & {"containers", "initContainers"}:
        change[field] = [_renamed(container, names) for container in spec[field]]
    borrower: Object = merge_patch(pod, {"metadata": {"labels": marks}, "spec": change})
    return borrower


def _renamed(container: Object, names: dict[str, str]) -> Object:
    """The API server has by now filled each missing request from its limit."""
    resources = dict(container.get("resources") or {})
    for field in resources.keys() & {"requests", "limits"}:
        resources[field] = {
            names.get(name, name): str(to_amount(name, quantity)) if name in names else quantity
            for name, quantity in resources[field].items()
        }
    return container | {"resources": resources}
