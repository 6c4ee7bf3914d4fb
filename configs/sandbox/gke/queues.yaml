# The quotas add up to the accelerators in nodes.yaml.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: general}
spec: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a3-high}
spec:
  nodeLabels:
    cloud.google.com/gke-accelerator: nvidia-h100-80gb
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: trillium-2x4}
spec:
  nodeLabels:
    cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice
    cloud.google.com/gke-tpu-topology: 2x4
  tolerations:
    - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: research}
spec: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: default}
spec:
  cohortName: research
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 32}, {name: memory, nominalQuota: 256Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a3-high, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
    - coveredResources: [google.com/tpu]
      flavors:
        - {name: trillium-2x4, resources: [{name: google.com/tpu, nominalQuota: 0}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: vision}
spec:
  cohortName: research
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 32}, {name: memory, nominalQuota: 256Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a3-high, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
    - coveredResources: [google.com/tpu]
      flavors:
        - {name: trillium-2x4, resources: [{name: google.com/tpu, nominalQuota: 0}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: language}
spec:
  cohortName: research
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 32}, {name: memory, nominalQuota: 256Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a3-high, resources: [{name: nvidia.com/gpu, nominalQuota: 16}]}
    - coveredResources: [google.com/tpu]
      flavors:
        - {name: trillium-2x4, resources: [{name: google.com/tpu, nominalQuota: 8}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: speech}
spec:
  cohortName: research
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 32}, {name: memory, nominalQuota: 256Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a3-high, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
    - coveredResources: [google.com/tpu]
      flavors:
        - {name: trillium-2x4, resources: [{name: google.com/tpu, nominalQuota: 0}]}
---
# H100s that the simulated autoscaler brings up for each job. flex-start.yaml has a queue for them.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a3-high-flex-start}
spec:
  nodeLabels:
    cloud.google.com/gke-accelerator: nvidia-h100-80gb
    cloud.google.com/gke-flex-start: "true"
  tolerations:
    - {key: cloud.google.com/gke-queued, operator: Exists, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ProvisioningRequestConfig
metadata: {name: flex-start}
spec:
  provisioningClassName: queued-provisioning.gke.io
  managedResources: [nvidia.com/gpu]
  podSetUpdates:
    nodeSelector:
      - key: autoscaling.gke.io/provisioning-request
        valueFromProvisioningClassDetail: ResizeRequestName
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: flex-start}
spec:
  controllerName: kueue.x-k8s.io/provisioning-request
  parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: flex-start}
