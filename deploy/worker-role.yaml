# An account for the hub on a worker cluster, with the least that it needs.
#
# Apply it on each worker, and give the hub a kubeconfig with this account's token.
apiVersion: v1
kind: Namespace
metadata:
  name: multikueue-system
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: multikueue-hub, namespace: multikueue-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: multikueue-hub
rules:
  # What it mirrors, to predict whether this cluster would admit a job.
  - apiGroups: [kueue.x-k8s.io]
    resources:
      - admissionchecks
      - clusterqueues
      - cohorts
      - localqueues
      - resourceflavors
      - topologies
      - workloadpriorityclasses
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # The UID of kube-system identifies the cluster.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # The copies of its jobs.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  # It stops a copy through its Workload, and holds a place in line with one of its own.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch, create, patch, delete]
  # To see that a copy has stopped, and for `kubectl get pods` and `kubectl logs`.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # To say why a copy's pods do not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: multikueue-hub
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: multikueue-hub}
subjects:
  - {kind: ServiceAccount, name: multikueue-hub, namespace: multikueue-system}
