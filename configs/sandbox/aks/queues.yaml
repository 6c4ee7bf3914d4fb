# The quotas add up to the accelerators in nodes.yaml.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: general}
spec: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: nd-a100}
spec:
  nodeLabels:
    node.kubernetes.io/instance-type: Standard_ND96asr_v4
  tolerations:
    - {key: sku, operator: Exists, effect: NoSchedule}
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
        - {name: nd-a100, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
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
        - {name: nd-a100, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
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
        - {name: nd-a100, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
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
        - {name: nd-a100, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
