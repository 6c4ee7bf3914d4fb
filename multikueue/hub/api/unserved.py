"""Kinds that come with Kueue's set-ups and have no place on the hub, each with the way round.

They are in discovery with no verbs, or kubectl would blame a missing CRD and never ask.
"""

from dataclasses import replace

from multikueue.model import resources
from multikueue.model.kinds.builtin.trainer_runtimes import CLUSTER_RUNTIME, RUNTIME
from multikueue.model.resources import Resource

_POLICIES = "admissionregistration.k8s.io"
_DEVICES = "resource.k8s.io"

_FOR_WORKERS = (
    resources.PROVISIONING_CONFIG,
    replace(resources.PROVISIONING_CONFIG, version="v1beta1"),
    resources.SERVICE_ACCOUNT,
    resources.CLAIM,
    Resource("", "v1", "Service", "services", True),
    Resource(_POLICIES, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
    Resource(
        _POLICIES, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"
    ),
    Resource(_DEVICES, "v1", "DeviceClass", "deviceclasses"),
    Resource(_DEVICES, "v1", "ResourceClaimTemplate", "resourceclaimtemplates", True),
    CLUSTER_RUNTIME,
    RUNTIME,
)
_RBAC = (
    resources.CLUSTER_ROLE,
    resources.CLUSTER_ROLE_BINDING,
    replace(resources.ROLE_BINDING, kind="Role", plural="roles"),
    resources.ROLE_BINDING,
)

UNSERVED = {
    **dict.fromkeys(_FOR_WORKERS, "it belongs on the workers, so apply it to each of them"),
    **dict.fromkeys(_RBAC, "its roles come with a token, so use `multikueue token create`"),
    Resource("batch", "v1", "CronJob", "cronjobs", True, ("cj",)): (
        "run it on a cluster, with a pod that submits a Job to the hub"
    ),
    Resource("networking.k8s.io", "v1", "Ingress", "ingresses", True): (
        "apply it to the cluster that runs the Service behind it"
    ),
    Resource("multicluster.x-k8s.io", "v1alpha1", "ClusterProfile", "clusterprofiles", True): (
        "give it the worker's kubeconfig with `multikueue cluster add`"
    ),
}
