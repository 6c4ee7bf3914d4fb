"""Which requests the API server sends to the webhook, and what they are answered.

The API server filters them, so a job that needs no change costs no call and is not held up when
the agent is down. The answer depends on the request alone, so any replica can give it.
"""

import base64
import json
from collections.abc import Collection, Iterable

import jsonpatch

from multikueue.agent.settings import NAME
from multikueue.agent.webhook import borrowers, guard, pod_rules
from multikueue.model import labels
from multikueue.model.kinds.table import Kinds
from multikueue.model.objects import Object, labels_of, merge_patch, nest
from multikueue.model.paths import Fields
from multikueue.model.resources import JOB, KUEUE_GROUP, POD, Resource

_QUEUED = [{"key": labels.QUEUE_NAME, "operator": "Exists"}]
# One that names a Workload, as the hub's held copies do, is not looking for a queue.
_UNQUEUED = [
    {"key": name, "operator": "DoesNotExist"}
    for name in (labels.QUEUE_NAME, labels.PREBUILT_WORKLOAD)
]


def hooks(
    kinds: Kinds,
    client_config: Object,
    agent: str,
    ignored: Collection[str],
    defaulting: Collection[str],
    others: Iterable[Object] = (),
) -> list[Object]:
    """`agent` is the agent's user. `defaulting` are the namespaces that have a default queue."""
    common = {
        "clientConfig": client_config,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "namespaceSelector": _namespaces("NotIn", ignored) if ignored else {},
    }
    found = [common | hook for hook in others]
    on_its_own = _is_on_its_own(kinds)
    jobs = [kind for kind in kinds.values() if not kind.gating]
    # Every hook costs every write in the cluster a little, so kinds share one where they can.
    for path in dict.fromkeys(kind.suspend_path for kind in jobs):
        alike = [kind.resource for kind in jobs if kind.suspend_path == path]
        unsuspended = f"!{_suspended(path, 'object')} && {on_its_own}"
        found.append(common | _hook(alike, "suspend", "CREATE", _QUEUED, unsuspended))
        guarded = f"{unsuspended} && ({_is_meddling(path, agent)})"
        found.append(common | _hook(alike, "guard", "UPDATE", _QUEUED, guarded))
    if jobs and (namespaces := set(defaulting) - set(ignored)):
        every = [kind.resource for kind in jobs]
        hook = _hook(every, "default-queue", "CREATE", _UNQUEUED, on_its_own)
        found.append(common | hook | {"namespaceSelector": _namespaces("In", namespaces)})
    if JOB in kinds:  # Kubernetes copies a template's labels only to a Job that has none at all
        in_template = f"object.spec.template.?metadata.?labels[?'{labels.QUEUE_NAME}'].hasValue()"
        asks = f"{in_template} && {on_its_own}"
        found.append(common | _hook([JOB], "template-queue", "CREATE", _UNQUEUED, asks))
    ungated = f"!({pod_rules.POD_IS_READY_TO_WAIT}) && {on_its_own}"
    found.append(common | _hook([POD], "gate", "CREATE", _QUEUED, ungated))
    makers = [resource for resource in pod_rules.CHANGES if resource is not POD]
    is_live = "!has(object.metadata.deletionTimestamp)"  # or its deletion would need the agent
    found.append(common | _hook(makers, "pass-on", "CREATE UPDATE", _QUEUED, is_live))
    return found


def review(kinds: Kinds, request: Object) -> Object:
    """The `response` to an AdmissionReview that one of `hooks` has let through."""
    if request["kind"]["group"] == KUEUE_GROUP:
        return guard.review(request)
    job, old = request["object"], request.get("oldObject")
    response = {"uid": request["uid"], "allowed": True}
    if request["kind"]["kind"] == POD.kind and borrowers.selects_tier(job):
        return response | _patch(job, borrowers.as_created(kinds, job))
    for resource, changed in pod_rules.CHANGES.items():
        if (resource.group, resource.kind) == (request["kind"]["group"], request["kind"]["kind"]):
            return response | _patch(job, changed(pod_rules.without_dropped_labels(job, old)))
    if (kind := kinds.named(request["kind"]["kind"])) is None:
        raise LookupError(request["kind"])
    change = nest(kind.suspend_path, True)
    if old and not kind.is_suspended(old):
        message = f"the label {labels.QUEUE_NAME} cannot change unless the job is suspended"
        return response | {"allowed": False, "status": {"code": 422, "message": message}}
    if old:
        response["warnings"] = ["a queued job stays suspended until its Workload is admitted"]
    elif not labels_of(job).get(labels.QUEUE_NAME):
        named = kind.resource is JOB and labels_of(job["spec"]["template"]).get(labels.QUEUE_NAME)
        change |= nest(("metadata", "labels", labels.QUEUE_NAME), named or labels.DEFAULT_QUEUE)
    return response | _patch(job, merge_patch(job, change))


def _patch(old: Object, new: Object) -> Object:
    patch = jsonpatch.make_patch(old, new).to_string()
    return {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}


def _hook(
    resources: list[Resource], name: str, verbs: str, selector: list[Object], when: str
) -> Object:
    rules = [
        {
            "apiGroups": [resource.group],
            "apiVersions": [resource.version],
            "resources": [resource.plural],
            "operations": verbs.split(),
        }
        for resource in resources
    ]
    return {
        "name": f"{name}.{resources[0].name}.multikueue.dev",
        "rules": rules,
        "objectSelector": {"matchExpressions": selector},
        "matchConditions": [{"name": "needs-a-change", "expression": when}],
    }


def _is_on_its_own(kinds: Kinds) -> str:
    """In CEL: no job of a known kind has made it, as a JobSet makes Jobs."""
    known = json.dumps(
        [f"{each.api_version}/{each.kind}" for each in kinds if not kinds[each].gating]
    )
    is_job = f"o.?controller.orValue(false) && o.apiVersion + '/' + o.kind in {known}"
    return f"!object.metadata.?ownerReferences.orValue([]).exists(o, {is_job})"


def _is_meddling(suspend_path: Fields, agent: str) -> str:
    """In CEL: someone else resumes a queued job, or moves a running one between queues."""
    queue, was = (
        f"{obj}.metadata.?labels[?'{labels.QUEUE_NAME}'].orValue('')"
        for obj in ("object", "oldObject")
    )
    # The manager's name tells the agent from a person who shares its kubeconfig.
    is_agent = (
        f"request.userInfo.username == {json.dumps(agent, ensure_ascii=False)}"
        f" && request.options.?fieldManager.orValue('') == '{NAME}'"
    )
    was_suspended = _suspended(suspend_path, "oldObject")
    return f"{was_suspended} ? {queue} != '' && !({is_agent}) : {queue} != {was}"


def _suspended(path: Fields, obj: str) -> str:
    return f"{'.?'.join((obj, *path))}.orValue(false)"


def _namespaces(operator: str, names: Collection[str]) -> Object:
    by_name = {"key": labels.NAMESPACE_NAME, "operator": operator, "values": sorted(names)}
    return {"matchExpressions": [by_name]}
