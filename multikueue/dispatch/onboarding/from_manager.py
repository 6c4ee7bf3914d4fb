"""`migrate setup`: what a hub needs of a MultiKueue manager's set-up."""

from collections.abc import Iterator, Mapping

from multikueue.dispatch.onboarding.reports import Proposal
from multikueue.model import labels, resources
from multikueue.model.objects import Key, Object, annotations_of, dig, key_of, labels_of
from multikueue.model.paths import find_all
from multikueue.model.resources import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
    MULTIKUEUE_CLUSTER,
    MULTIKUEUE_CONFIG,
    NAMESPACE,
    PRIORITY_CLASS,
    Resource,
)

SETUP = (
    NAMESPACE,
    PRIORITY_CLASS,
    resources.WORKLOAD_PRIORITY_CLASS,
    resources.TOPOLOGY,
    resources.RESOURCE_FLAVOR,
    MULTIKUEUE_CONFIG,
    ADMISSION_CHECK,
    resources.COHORT,
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
)
"""In the order in which to apply them. Workers are left out, since the hub has its own accounts."""

Setup = Mapping[Resource, Mapping[Key, Object]]

_CHECKS = ("spec", "admissionChecksStrategy", "admissionChecks", "*", "name")


def checks_of(cluster_queue: Object) -> set[str]:
    return set(find_all(cluster_queue, _CHECKS))


def is_multikueue(check: Object) -> bool:
    return bool(check["spec"]["controllerName"] == labels.MULTIKUEUE_CONTROLLER)


def lacking(manager: Setup, hub: Setup) -> Proposal:
    """Queues arrive on Hold, so that none admits or lends on both sides. `hub` has its workers."""
    checks = {name for (_, name), each in manager[ADMISSION_CHECK].items() if is_multikueue(each)}
    queues = {
        name for (_, name), each in manager[CLUSTER_QUEUE].items() if checks & checks_of(each)
    }
    routes = {
        k for k, q in manager[LOCAL_QUEUE].items() if dig(q, "spec", "clusterQueue") in queues
    }
    wanted = {
        NAMESPACE: {("", namespace) for namespace, _ in routes},
        PRIORITY_CLASS: {k for k in manager[PRIORITY_CLASS] if not k[1].startswith("system-")},
        ADMISSION_CHECK: {("", name) for name in checks},
        CLUSTER_QUEUE: {("", name) for name in queues},
        LOCAL_QUEUE: routes,
    }
    objects = (
        _manifest(resource, manager[resource][key])
        for resource in SETUP
        for key in sorted(manager[resource].keys() - hub[resource].keys())
        if key in wanted.get(resource, manager[resource])
    )
    return Proposal(tuple(objects), tuple(_notes(manager, hub, checks)))


def _manifest(resource: Resource, obj: Object) -> Object:
    namespace, name = key_of(obj)
    fields = {k: v for k, v in obj.items() if k not in ("apiVersion", "kind", "metadata", "status")}
    manifest = resource.manifest(name, namespace, **({} if resource is NAMESPACE else fields))
    notes = {k: v for k, v in annotations_of(obj).items() if k != labels.LAST_APPLIED}
    marks = {"labels": labels_of(obj), "annotations": notes}
    manifest["metadata"] |= {group: each for group, each in marks.items() if each}
    if resource is CLUSTER_QUEUE:
        manifest["spec"] = obj["spec"] | {"stopPolicy": "Hold"}
    return manifest


def _notes(manager: Setup, hub: Setup, checks: set[str]) -> Iterator[str]:
    for (_, name), queue in sorted(manager[CLUSTER_QUEUE].items()):
        if not checks & checks_of(queue):
            yield f"ClusterQueue {name} is left out, since it runs its jobs on the manager itself."
        elif others := ", ".join(sorted(checks_of(queue) - checks)):
            fix = "take it out of the hub's queue, and put it on the workers'"
            yield f"ClusterQueue {name} has the check {others}, which the hub does not run: {fix}."
    configs = manager[MULTIKUEUE_CONFIG].values()
    for name in sorted({name for config in configs for name in config["spec"]["clusters"]}):
        if ("", name) not in hub[MULTIKUEUE_CLUSTER]:
            yield f"The hub has no worker {name}: run `multikueue cluster add {name} --context X`."
