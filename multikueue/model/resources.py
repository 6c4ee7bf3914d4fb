"""The API resources that this project reads, writes or serves."""

from dataclasses import dataclass
from urllib.parse import quote

from multikueue.model.objects import Object

KUEUE_GROUP = "kueue.x-k8s.io"
KUEUE_NAMESPACE = "kueue-system"
_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True, eq=False)
class Resource:
    """A kind of object, and where an API serves it."""

    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool = False
    short_names: tuple[str, ...] = ()

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def type_meta(self) -> Object:
        """The two fields by which an object, or a reference to one, says what it is."""
        return {"apiVersion": self.api_version, "kind": self.kind}

    @property
    def name(self) -> str:
        """As kubectl and RBAC errors spell it, such as `jobs.batch`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        root = f"/apis/{self.api_version}" if self.group else f"/api/{self.version}"
        scope = f"/namespaces{_step(namespace)}" if namespace and self.namespaced else ""
        return f"{root}{scope}/{self.plural}{_step(name)}{_step(subresource)}"

    def manifest(self, name: str, namespace: str = "", **fields: object) -> Object:
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
        return self.type_meta | {"metadata": metadata, **fields}


def _step(text: str) -> str:
    return text and f"/{quote(text, safe='')}"


def _kueue(kind: str, plural: str, *short_names: str, namespaced: bool = False) -> Resource:
    return Resource(KUEUE_GROUP, "v1beta2", kind, plural, namespaced, short_names)


NAMESPACE = Resource("", "v1", "Namespace", "namespaces", False, ("ns",))
NODE = Resource("", "v1", "Node", "nodes", False, ("no",))
POD = Resource("", "v1", "Pod", "pods", True, ("po",))
POD_TEMPLATE = Resource("", "v1", "PodTemplate", "podtemplates", True)
EVENT = Resource("", "v1", "Event", "events", True, ("ev",))
SECRET = Resource("", "v1", "Secret", "secrets", True)
CONFIG_MAP = Resource("", "v1", "ConfigMap", "configmaps", True, ("cm",))
SERVICE_ACCOUNT = Resource("", "v1", "ServiceAccount", "serviceaccounts", True)
CLAIM = Resource("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)
LIMIT_RANGE = Resource("", "v1", "LimitRange", "limitranges", True)
JOB = Resource("batch", "v1", "Job", "jobs", True)
PRIORITY_CLASS = Resource(
    "scheduling.k8s.io", "v1", "PriorityClass", "priorityclasses", False, ("pc",)
)
RUNTIME_CLASS = Resource("node.k8s.io", "v1", "RuntimeClass", "runtimeclasses")
LEASE = Resource("coordination.k8s.io", "v1", "Lease", "leases", True)
CLUSTER_ROLE = Resource(_RBAC, "v1", "ClusterRole", "clusterroles")
CLUSTER_ROLE_BINDING = Resource(_RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings")
ROLE_BINDING = Resource(_RBAC, "v1", "RoleBinding", "rolebindings", True)
MUTATING_WEBHOOKS = Resource(
    "admissionregistration.k8s.io",
    "v1",
    "MutatingWebhookConfiguration",
    "mutatingwebhookconfigurations",
)
CRD = Resource(
    "apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions"
)
PROVISIONING_REQUEST = Resource(
    "autoscaling.x-k8s.io", "v1", "ProvisioningRequest", "provisioningrequests", True, ("provreq",)
)

WORKLOAD = _kueue("Workload", "workloads", "kwl", "wl", namespaced=True)
LOCAL_QUEUE = _kueue("LocalQueue", "localqueues", "queue", "queues", "lq", namespaced=True)
CLUSTER_QUEUE = _kueue("ClusterQueue", "clusterqueues", "cq")
COHORT = _kueue("Cohort", "cohorts")
RESOURCE_FLAVOR = _kueue("ResourceFlavor", "resourceflavors", "flavor", "flavors", "rf")
TOPOLOGY = _kueue("Topology", "topologies")
WORKLOAD_PRIORITY_CLASS = _kueue("WorkloadPriorityClass", "workloadpriorityclasses")
ADMISSION_CHECK = _kueue("AdmissionCheck", "admissionchecks")
PROVISIONING_CONFIG = _kueue("ProvisioningRequestConfig", "provisioningrequestconfigs", "prc")
MULTIKUEUE_CONFIG = _kueue("MultiKueueConfig", "multikueueconfigs")
MULTIKUEUE_CLUSTER = _kueue("MultiKueueCluster", "multikueueclusters")

BY_KIND = {each.kind: each for each in list(globals().values()) if isinstance(each, Resource)}
