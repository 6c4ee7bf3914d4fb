"""Labels, annotations and controller names that carry meaning: Kueue's, ours and Kubernetes'."""

QUEUE_NAME = "kueue.x-k8s.io/queue-name"
DEFAULT_QUEUE = "default"
"""The LocalQueue of a job that names none."""
PRIORITY_CLASS = "kueue.x-k8s.io/priority-class"
PREBUILT_WORKLOAD = "kueue.x-k8s.io/prebuilt-workload-name"
JOB_UID = "kueue.x-k8s.io/job-uid"
MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"
MAX_EXEC_TIME = "kueue.x-k8s.io/max-exec-time-seconds"
COMPLETIONS_EQUAL_PARALLELISM = "kueue.x-k8s.io/job-completions-equal-parallelism"
ADMISSION_GATED_BY = "kueue.x-k8s.io/admission-gated-by"
ELASTIC = "kueue.x-k8s.io/elastic-job"
POD_SET = "kueue.x-k8s.io/podset"
LOCAL_QUEUE_NAME = "kueue.x-k8s.io/local-queue-name"
CLUSTER_QUEUE_NAME = "kueue.x-k8s.io/cluster-queue-name"
WORKLOAD_NAME = "kueue.x-k8s.io/workload"
ADMISSION_GATE = "kueue.x-k8s.io/admission"
POD_GROUP = "kueue.x-k8s.io/pod-group-name"
POD_GROUP_SIZE = "kueue.x-k8s.io/pod-group-total-count"
FAST_ADMISSION = "kueue.x-k8s.io/pod-group-fast-admission"
SERVING = "kueue.x-k8s.io/pod-group-serving"
RETRIABLE = "kueue.x-k8s.io/retriable-in-group"
ROLE = "kueue.x-k8s.io/role-hash"
SUSPENDING_PARENT = "kueue.x-k8s.io/pod-suspending-parent"
GROUP_WORKLOAD = "kueue.x-k8s.io/is-group-workload"
MANAGED = "kueue.x-k8s.io/managed"
IN_USE_FINALIZER = "kueue.x-k8s.io/resource-in-use"
PROVISIONING_PREFIX = "provreq.kueue.x-k8s.io/"
"""Of the annotations of a job or a Workload that become its request's parameters."""
NODE_LIFETIME = f"{PROVISIONING_PREFIX}maxRunDurationSeconds"
POD_SET_PREFIX = "kueue.x-k8s.io/podset-"
KUEUE_MANAGER = "kueue.x-k8s.io/manager"
REQUIRED_TOPOLOGY = f"{POD_SET_PREFIX}required-topology"
PREFERRED_TOPOLOGY = f"{POD_SET_PREFIX}preferred-topology"
UNCONSTRAINED_TOPOLOGY = f"{POD_SET_PREFIX}unconstrained-topology"
SLICE_TOPOLOGY = f"{POD_SET_PREFIX}slice-required-topology"
SLICE_SIZE = f"{POD_SET_PREFIX}slice-size"
SLICE_LAYERS = f"{POD_SET_PREFIX}slice-required-topology-constraints"
POD_SET_GROUP = f"{POD_SET_PREFIX}group-name"
POD_INDEX_OFFSET = "kueue.x-k8s.io/pod-index-offset"
TOPOLOGY_GATE = "kueue.x-k8s.io/topology"
MULTIKUEUE_CONTROLLER = "kueue.x-k8s.io/multikueue"

# Set by users, as annotations on a job.
CLUSTERS = "multikueue.dev/clusters"
ACCELERATORS = "multikueue.dev/accelerators"
ON_CLUSTER_LOST = "multikueue.dev/on-cluster-lost"
RECYCLE_LEAD_TIME = "multikueue.dev/recycle-lead-time"
TRACEPARENT = "multikueue.dev/traceparent"
"""The hub puts its own on a copy or a ticket, and the agent passes that to the Workload."""

# Set by the command line: a label on the jobs of one `bench`, and annotations for a `retry`.
BENCH_RUN = "multikueue.dev/bench"
RETRY_OF = "multikueue.dev/retry-of"
RETRIED_AS = "multikueue.dev/retried-as"

# Set by admins, as annotations on a MultiKueueCluster.
CLUSTER_SETTINGS = "multikueue.dev/settings"
CLUSTER_MODE = "multikueue.dev/mode"
CLUSTER_NAMESPACES = "multikueue.dev/namespaces"
CHECK_SECRETS = "multikueue.dev/check-secrets"

# Set by `cluster add`, as annotations on a MultiKueueCluster. The first also labels what it makes.
ACCOUNT = "multikueue.dev/account"
SERVER = "multikueue.dev/server"

# Set by admins, as an annotation on a Namespace.
MAX_PRIORITY = "multikueue.dev/max-priority"

# Set by the hub, as an annotation on each job.
SUBMITTED_BY = "multikueue.dev/submitted-by"

# Set by the hub, as labels on a copy. They are how it knows its own objects on a worker.
HUB_ID = "multikueue.dev/hub"
ORIGIN_UID = "multikueue.dev/job-uid"
ATTEMPT = "multikueue.dev/attempt"
# Set by the hub, as a label on the pods of a copy that does not make them itself.
RUN = "multikueue.dev/run"
# Set by the hub, as an annotation on a copy that is held at no replicas.
REPLICAS = "multikueue.dev/replicas"
# Set by the hub, as an annotation on a copy that it will delete as soon as it has a result.
NOT_KEPT = "multikueue.dev/not-kept"
# Set by the hub, as labels on a pod that it shows.
JOB_NAME = "multikueue.dev/job-name"
JOB_KIND = "multikueue.dev/job-kind"
# Set by the hub, as an annotation on a job that takes its pod sets from an object on a worker.
BLUEPRINT = "multikueue.dev/runtime"
# Set by the hub, as a label on a ticket for which nodes must be provisioned.
PROVISIONS = "multikueue.dev/provisions"

# Set by the hub, as annotations: on a pod that it shows, and on a job that it stored unsuspended.
POD_CLUSTER = "multikueue.dev/cluster"
CREATED_SUSPENDED = "multikueue.dev/created-suspended"

# Set by the agent, as an annotation on the CRDs that it installs.
CRD_DIGEST = "multikueue.dev/crd-digest"
# Set by the agent or the hub, as an annotation, to outdate a request that was never answered.
FENCE = "multikueue.dev/fence"
# Set by the agent, as an annotation, to tie a ProvisioningRequest to one reservation of quota.
RESERVATION = "multikueue.dev/reservation"
# Set by the agent, as a label on what it generates from the nodes.
GENERATED = "multikueue.dev/generated"
GENERATED_PREFIX = "multikueue-"
"""Of their names."""
GENERATED_QUEUE = f"{GENERATED_PREFIX}nodes"
# Set by `cluster bootstrap`, as a label on a Cohort whose quota is all that the nodes have.
HOLDS_NODES = "multikueue.dev/holds-nodes"
# Set by the agent: the tier, as a lent flavor's node label and on its pods; and on a lending node.
COLOCATION = "multikueue.dev/colocation"
COLOCATION_OFFER = "multikueue.dev/colocation-offer"

PREFIXES = ("kueue.x-k8s.io/", PROVISIONING_PREFIX, "multikueue.dev/")
"""Of all the above."""

# Kubernetes' own.
HOSTNAME = "kubernetes.io/hostname"
NAMESPACE_NAME = "kubernetes.io/metadata.name"
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
