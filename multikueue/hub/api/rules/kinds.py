"""From the object that a user sent to the one that is stored, by its kind's rules."""

from multikueue.dispatch.reports.fleet_reports import FLEET
from multikueue.hub.api.rules import core, field_types, jobs, submitters, unused
from multikueue.hub.api.rules.tokens import settle_token
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.objects.fleet import settle_fleet
from multikueue.model import resources
from multikueue.model.access.tokens import TOKEN
from multikueue.model.kueue.schema import with_defaults
from multikueue.model.kueue_validation import validate, validate_update
from multikueue.model.objects import Object

_CORE = {
    resources.NAMESPACE: core.settle_namespace,
    resources.SECRET: core.settle_secret,
    resources.CONFIG_MAP: core.settle_config_map,
    resources.PRIORITY_CLASS: core.settle_priority_class,
}


def to_store(call: Call, sent: Object, metadata: Object, old: Object | None) -> Object:
    """Raises FieldError. `metadata` has been checked, and the status stays the hub's."""
    resource = call.view.source
    obj = resource.type_meta | call.view.to_stored(sent)
    obj["metadata"] = metadata
    obj.pop("status", None)
    if kind := call.leader.kinds.get(resource):
        submitters.record_submitter(call, obj, old)
        jobs.settle(call, kind, obj, old)
        submitters.check_classes(call, obj, old)
    elif resource is TOKEN:
        settle_token(obj)
    elif resource is FLEET:
        settle_fleet(obj)
    elif resource in _CORE:
        field_types.check(obj, resource.kind, field_types.Unknown.REFUSED)
        _CORE[resource](obj, old)
    else:
        validate(resource, obj)
        obj = with_defaults(resource, obj)
        if old is not None:
            validate_update(resource, old, obj)
    if not kind:
        call.warnings += unused.in_setting(resource, obj, call.leader.dispatcher.world.policy)
    if old is not None and "status" in old:
        obj["status"] = old["status"]
    return obj
