"""What the hub may do on a worker. `cluster add` grants it, and `cluster check` asks for it."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from multikueue.model import labels, resources
from multikueue.model.errors import Problem
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import Object
from multikueue.model.resources import Resource

ACCOUNT = "multikueue-hub"
ACCOUNT_NAMESPACE = "multikueue-system"


class Rule(NamedTuple):
    resource: Resource
    verbs: tuple[str, ...]
    subresource: str = ""
    name: str = ""

    @property
    def target(self) -> str:
        """As a role spells it."""
        return "/".join(filter(None, (self.resource.plural, self.subresource)))


_FOLLOW = ("list", "watch")
_WRITE = ("create", "patch", "delete")
_COPY = ("get", *_FOLLOW, *_WRITE)

CLUSTER_RULES = (
    # What it mirrors, to predict whether the cluster would admit a job.
    Rule(resources.ADMISSION_CHECK, _FOLLOW),
    Rule(resources.CLUSTER_QUEUE, _FOLLOW),
    Rule(resources.COHORT, _FOLLOW),
    Rule(resources.RESOURCE_FLAVOR, _FOLLOW),
    Rule(resources.TOPOLOGY, _FOLLOW),
    Rule(resources.WORKLOAD_PRIORITY_CLASS, _FOLLOW),
    Rule(resources.PRIORITY_CLASS, _FOLLOW),
    Rule(resources.NAMESPACE, _FOLLOW),
    *(Rule(runtime, _FOLLOW) for runtime in KINDS.blueprints if not runtime.namespaced),
    Rule(resources.NAMESPACE, ("get",), name="kube-system"),  # its UID identifies the cluster
    Rule(resources.NODE, ("list",)),  # for `cluster bootstrap` alone
)
NAMESPACE_RULES = (
    Rule(resources.LOCAL_QUEUE, _FOLLOW),
    *(Rule(kind, _COPY) for kind in KINDS if kind is not POD_GROUP.resource),
    *(Rule(runtime, _FOLLOW) for runtime in KINDS.blueprints if runtime.namespaced),
    # It stops a copy through its Workload, and holds a place in line with one of its own.
    Rule(resources.WORKLOAD, (*_FOLLOW, *_WRITE)),
    # Plain pods are copied. It reads others to see that a copy has stopped, and for kubectl.
    Rule(resources.POD, _COPY),
    Rule(resources.POD, ("get",), subresource="log"),
    Rule(resources.EVENT, ("list",)),  # to say why a copy's pods do not start
    # It brings a job's ConfigMaps along, and sends no job where what it names is missing.
    Rule(resources.CONFIG_MAP, ("get", *_FOLLOW, "create", "update", "delete")),
    Rule(resources.CLAIM, _FOLLOW),
    Rule(resources.SERVICE_ACCOUNT, _FOLLOW),
)
# The hub asks only for names, but RBAC has no right to list that is not also one to read.
_SECRET_RULE = Rule(resources.SECRET, _FOLLOW)


def namespace_rules(*, secrets: bool, kinds: Iterable[Resource] = ()) -> tuple[Rule, ...]:
    """Those of `kinds` that are not built in get the same rights as those that are."""
    known = {each.name for each in (*KINDS, resources.POD)}
    declared = {each.name: Rule(each, _COPY) for each in kinds if each.name not in known}
    return (*NAMESPACE_RULES, *declared.values(), *([_SECRET_RULE] if secrets else ()))


def declared_kind(name: str) -> Resource:
    """From `PLURAL.GROUP`, which is all that a role says of it."""
    if not re.fullmatch(r"[a-z][a-z0-9]*(\.[a-z0-9][-a-z0-9]*){2,}", name):
        raise Problem(f"{name!r} does not name a kind as its CRD does, such as sweeps.example.com")
    plural, _, group = name.partition(".")
    return Resource(group, "", "", plural, namespaced=True)


def own_account(account: str) -> list[Object]:
    """A service account, and the Secret into which the cluster puts a lasting token for it."""
    token = _labelled(resources.SECRET, account, account, ACCOUNT_NAMESPACE)
    token["metadata"]["annotations"] = {"kubernetes.io/service-account.name": account}
    return [
        resources.NAMESPACE.manifest(ACCOUNT_NAMESPACE),
        _labelled(resources.SERVICE_ACCOUNT, account, account, ACCOUNT_NAMESPACE),
        token | {"type": "kubernetes.io/service-account-token"},
    ]


def grants(
    account: str,
    namespaces: Collection[str] | None,
    user: str | None,
    *,
    secrets: bool = False,
    kinds: Iterable[Resource] = (),
) -> list[Object]:
    """Roles and bindings: for all namespaces if none are given, and for `own_account` or `user`."""
    subject = {"kind": "ServiceAccount", "name": account, "namespace": ACCOUNT_NAMESPACE}
    if user:
        subject = {"apiGroup": resources.CLUSTER_ROLE.group, "kind": "User", "name": user}

    def role(name: str, rules: Iterable[Rule]) -> Object:
        return _labelled(resources.CLUSTER_ROLE, account, name) | {"rules": [*map(_spelled, rules)]}

    def binding(name: str, namespace: str = "") -> Object:
        kind = resources.ROLE_BINDING if namespace else resources.CLUSTER_ROLE_BINDING
        reference = {"apiGroup": kind.group, "kind": resources.CLUSTER_ROLE.kind, "name": name}
        bound = {"roleRef": reference, "subjects": [dict(subject)]}
        return _labelled(kind, account, name, namespace) | bound

    for_jobs = f"{account}:jobs"  # no account's name has a colon
    return [
        role(account, CLUSTER_RULES),
        binding(account),
        role(for_jobs, namespace_rules(secrets=secrets, kinds=kinds)),
        *(binding(for_jobs, namespace) for namespace in sorted(namespaces or [""])),
    ]


def _labelled(resource: Resource, account: str, name: str, namespace: str = "") -> Object:
    obj = resource.manifest(name, namespace)
    obj["metadata"]["labels"] = {labels.ACCOUNT: account}
    return obj


def _spelled(rule: Rule) -> Object:
    return {
        "apiGroups": [rule.resource.group],
        "resources": [rule.target],
        **({"resourceNames": [rule.name]} if rule.name else {}),
        "verbs": list(rule.verbs),
    }
