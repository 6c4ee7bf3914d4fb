"""Other tokens for the hub on a worker: ones with fewer rights, and ones that expire."""

from multikueue.model.resources import SECRET, Resource
from tests.support.names import unique

_NAMESPACE = "multikueue-system"
_RBAC = "rbac.authorization.k8s.io"
_ACCOUNT = Resource("", "v1", "ServiceAccount", "serviceaccounts", True)
_ROLE = Resource(_RBAC, "v1", "ClusterRole", "clusterroles")
_BINDING = Resource(_RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings")


async def new_account(fleet, cluster, verbs=()):
    """The token of an account that may do only that, to anything."""
    name = unique("account")
    await fleet.create(cluster, _ACCOUNT, name, namespace=_NAMESPACE)
    if verbs:
        rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}
        await fleet.create(cluster, _ROLE, name, rules=[rule])
        subject = {"kind": _ACCOUNT.kind, "name": name, "namespace": _NAMESPACE}
        role = {"apiGroup": _RBAC, "kind": _ROLE.kind, "name": name}
        await fleet.create(cluster, _BINDING, name, subjects=[subject], roleRef=role)
    return await _token(fleet, cluster, name, {})


async def mortal_token(fleet, cluster):
    """A token of the hub's own account, and the path of the object whose deletion ends it."""
    name = unique("lifeline")
    await fleet.create(cluster, SECRET, name, namespace=_NAMESPACE)
    bound = {"boundObjectRef": {"apiVersion": "v1", "kind": SECRET.kind, "name": name}}
    return await _token(fleet, cluster, "multikueue-hub", bound), SECRET.path(_NAMESPACE, name)


async def _token(fleet, cluster, account, spec):
    path = _ACCOUNT.path(_NAMESPACE, account, "token")
    return (await fleet.clients[cluster].create(path, {"spec": spec}))["status"]["token"]
