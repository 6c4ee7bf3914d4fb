# The teams' quota over the whole fleet. Each team may borrow what the others leave idle.
# A flavor here matches every worker's flavor whose node labels name the same accelerator.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: general}
spec: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100-40gb}
spec:
  nodeLabels:
    multikueue.dev/accelerator: a100-40gb
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100-80gb}
spec:
  nodeLabels:
    multikueue.dev/accelerator: a100-80gb
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: h100}
spec:
  nodeLabels:
    multikueue.dev/accelerator: h100
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: tpu-v6e}
spec:
  nodeLabels:
    multikueue.dev/accelerator: tpu-v6e
    cloud.google.com/gke-tpu-topology: 2x4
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
          resources: [{name: cpu, nominalQuota: 96}, {name: memory, nominalQuota: 768Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a100-40gb, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
        - {name: a100-80gb, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
        - {name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
    - coveredResources: [google.com/tpu]
      flavors:
        - {name: tpu-v6e, resources: [{name: google.com/tpu, nominalQuota: 0}]}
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
          resources: [{name: cpu, nominalQuota: 96}, {name: memory, nominalQuota: 768Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a100-40gb, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
        - {name: a100-80gb, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
        - {name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
    - coveredResources: [google.com/tpu]
      flavors:
        - {name: tpu-v6e, resources: [{name: google.com/tpu, nominalQuota: 0}]}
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
          resources: [{name: cpu, nominalQuota: 96}, {name: memory, nominalQuota: 768Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a100-40gb, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
        - {name: a100-80gb, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
        - {name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 16}]}
    - coveredResources: [google.com/tpu]
      flavors:
        - {name: tpu-v6e, resources: [{name: google.com/tpu, nominalQuota: 8}]}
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
          resources: [{name: cpu, nominalQuota: 96}, {name: memory, nominalQuota: 768Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a100-40gb, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
        - {name: a100-80gb, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
        - {name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
    - coveredResources: [google.com/tpu]
      flavors:
        - {name: tpu-v6e, resources: [{name: google.com/tpu, nominalQuota: 0}]}
