# An account for `multikueue agent`, with the least that it needs.
#
# RBAC cannot limit `create` to one name. So the agent's Lease, Secret and webhook configuration
# are made here, empty, and the agent may only fill them in.
{{- $lends := not (has .Values.config.colocation (list nil false)) }}
{{- /* The upgrade that turns colocation off leaves the rights with which its offers are withdrawn. */}}
{{- range (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "multikueue-agent").webhooks }}
{{- $lends = or $lends (eq .name "borrow.pods.multikueue.dev") }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: multikueue-agent
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: multikueue-agent
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: v1
kind: Secret
metadata:
  name: multikueue-agent
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: multikueue-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: multikueue-agent
  namespace: {{ quote .Release.Namespace }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [multikueue-agent]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [multikueue-agent]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: multikueue-agent
  namespace: {{ quote .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: multikueue-agent}
subjects:
  - {kind: ServiceAccount, name: multikueue-agent, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: multikueue-agent
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs, rayservices]
    verbs: [get, list, watch, patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes, trainingruntimes]
    verbs: [list, watch]
  # It lifts the gate of a queued pod, and evicts one by deleting it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  {{- range .Values.config.kinds }}
  - apiGroups: [{{ splitList "/" .apiVersion | first | quote }}]
    resources: [{{ quote .plural }}]
    verbs: [get, list, watch, patch]
  {{- end }}
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues]
    verbs: [get, list, watch, patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues, cohorts, admissionchecks]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status, clusterqueues/status, localqueues/status, cohorts/status]
    verbs: [update]
  - apiGroups: [kueue.x-k8s.io]
    resources: [resourceflavors, topologies, workloadpriorityclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces, limitranges]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ quote .Release.Namespace }}]
    verbs: [get]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The next two rules are only for flavors that have a topology, `generate` and `colocation`.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # The next four rules are only for provisioning checks.
  - apiGroups: [kueue.x-k8s.io]
    resources: [provisioningrequestconfigs]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks/status]
    verbs: [update]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get, list, watch, create, delete]
  {{- if or $lends (not (has .Values.config.generate (list nil false))) }}
  # For what it generates. RBAC cannot limit these to the objects that have its mark.
  - apiGroups: [kueue.x-k8s.io]
    resources: [resourceflavors, topologies]
    verbs: [get, create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloadpriorityclasses, clusterqueues, cohorts]
    verbs: [get, create, patch]
  {{- end }}
  {{- if $lends }}
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  {{- end }}
  # Listing them is how it finds out that Kueue is installed.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [multikueue-agent]
    verbs: [get, patch]
  {{- if .Values.config.installCrds }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - admissionchecks.kueue.x-k8s.io
      - clusterqueues.kueue.x-k8s.io
      - cohorts.kueue.x-k8s.io
      - localqueues.kueue.x-k8s.io
      - provisioningrequestconfigs.kueue.x-k8s.io
      - resourceflavors.kueue.x-k8s.io
      - topologies.kueue.x-k8s.io
      - workloadpriorityclasses.kueue.x-k8s.io
      - workloads.kueue.x-k8s.io
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: multikueue-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: multikueue-agent}
subjects:
  - {kind: ServiceAccount, name: multikueue-agent, namespace: {{ quote .Release.Namespace }}}
