# The quotas add up to the accelerators in nodes.yaml.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: general}
spec: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: dgx-a100}
spec:
  nodeLabels:
    nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: dgx-h100}
spec:
  nodeLabels:
    nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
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
        - {name: dgx-a100, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
        - {name: dgx-h100, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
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
        - {name: dgx-a100, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
        - {name: dgx-h100, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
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
        - {name: dgx-a100, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
        - {name: dgx-h100, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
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
        - {name: dgx-a100, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
        - {name: dgx-h100, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
