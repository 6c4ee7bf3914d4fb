"""What the conditions of a ProvisioningRequest mean for the admission check that made it."""

from multikueue.agent.core.provisioning.order import Order
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.kueue import provisioning
from multikueue.model.objects import Object, dig
from multikueue.model.timers import backoff


def verdict(order: Order, request: Object) -> Object:
    """The fields of the check that follow from its request."""
    if is_true(request, "Failed"):
        return _setback(order, _message(request, "Failed"))
    if lost := revocation(request):
        return lost
    # Once the pods run, they hold the nodes in place of the booking.
    if is_true(request, "BookingExpired") and not is_true(order.workload, "Admitted"):
        return _setback(order, _message(request, "BookingExpired"))
    if order.check["state"] == "Ready":
        return {}
    progress = {"message": _message(request, "Provisioned")}
    if is_true(request, "Provisioned"):
        return progress | {"state": "Ready", "podSetUpdates": _updates(order, request)}
    return progress


def revocation(request: Object) -> Object:
    """Rejected, since pods that replace the lost ones would wait for ever for the same nodes."""
    if not is_true(request, "CapacityRevoked"):
        return {}
    return {"state": "Rejected", "message": _message(request, "CapacityRevoked")}


def _setback(order: Order, message: str) -> Object:
    retries = order.config.retry_strategy
    if order.attempt > retries.backoff_limit_count:
        return {"state": "Rejected", "message": message}
    delay = backoff(
        order.attempt, first=retries.backoff_base_seconds, longest=retries.backoff_max_seconds
    )
    return {"state": "Retry", "message": message, "requeueAfterSeconds": int(delay)}


def _updates(order: Order, request: Object) -> list[Object]:
    update: Object = {
        "annotations": {
            provisioning.CONSUMES: request["metadata"]["name"],
            provisioning.CLASS_NAME: request["spec"]["provisioningClassName"],
        }
    }
    details, wanted = dig(request, "status", "provisioningClassDetails") or {}, order.config
    selector = {
        each.key: details[each.value_from_provisioning_class_detail]
        for each in (wanted.pod_set_updates.node_selector if wanted.pod_set_updates else ())
        if each.value_from_provisioning_class_detail in details
    }
    if selector:
        update["nodeSelector"] = selector
    return [{"name": pod_set["name"]} | update for group in order.groups for pod_set in group]


def _message(request: Object, kind: str) -> str:
    return str((find_condition(request, kind) or {}).get("message", ""))
