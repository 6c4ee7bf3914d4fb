"""Refuses another's change to what the agent has generated."""

import json

from multikueue.agent.core.generated.objects import OWNED, is_generated, owned_part
from multikueue.agent.core.policy import Policy
from multikueue.agent.settings import NAME
from multikueue.model import labels
from multikueue.model.objects import Object
from multikueue.model.resources import (
    BY_KIND,
    CLUSTER_QUEUE,
    COHORT,
    KUEUE_GROUP,
    RESOURCE_FLAVOR,
    TOPOLOGY,
    WORKLOAD_PRIORITY_CLASS,
)


def hook(agent: str, policy: Policy) -> Object:
    """`agent` is the agent's user. What an earlier setting has left behind is the admin's again."""
    kept = {
        RESOURCE_FLAVOR: True,
        TOPOLOGY: policy.generate,
        WORKLOAD_PRIORITY_CLASS: policy.generate,
        CLUSTER_QUEUE: policy.generate and policy.generate.queue,
        COHORT: policy.colocation,
    }
    rule = {
        "apiGroups": [KUEUE_GROUP],
        "apiVersions": [RESOURCE_FLAVOR.version],
        "resources": [resource.plural for resource in OWNED if kept[resource]],
        "operations": ["UPDATE", "DELETE"],
    }
    # Its options tell the agent from a person who shares its kubeconfig.
    is_agent = (
        f"request.userInfo.username == {json.dumps(agent, ensure_ascii=False)}"
        f" && (request.options.?fieldManager.orValue('') == '{NAME}'"
        " || request.options.?preconditions.?uid.hasValue())"
    )
    return {
        "name": "guard.generated.multikueue.dev",
        "rules": [rule],
        "objectSelector": {"matchLabels": {labels.GENERATED: "true"}},
        "matchConditions": [{"name": "by-another", "expression": f"!({is_agent})"}],
    }


def review(request: Object) -> Object:
    resource, old, new = BY_KIND[request["kind"]["kind"]], request["oldObject"], request["object"]
    is_kept = is_generated(new) and owned_part(resource, new) == owned_part(resource, old)
    if is_kept or not is_generated(old):
        return {"uid": request["uid"], "allowed": True}
    message = (
        f"the agent generates {resource.kind} {request['name']}, so it cannot be deleted, and its"
        f" {'.'.join(OWNED[resource])} and label cannot be changed; make one of your own"
    )
    return {"uid": request["uid"], "allowed": False, "status": {"code": 403, "message": message}}
