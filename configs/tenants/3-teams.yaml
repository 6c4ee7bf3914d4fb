# Leaf tenants are ClusterQueues. They take jobs, each from its own namespace.
#
# A nominalQuota is a reservation. Others borrow it while it is idle, and `reclaimWithinCohort: Any`
# takes it back: the borrowers' jobs are preempted, and queue again. A team can borrow only the
# flavors that it lists, hence the quotas of 0.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: language}
spec:
  cohortName: research
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: language}
  fairSharing: {weight: 2}
  preemption: {reclaimWithinCohort: Any, withinClusterQueue: LowerPriority}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 512Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a100-40gb, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
        - {name: a100-80gb, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
        - {name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
    - coveredResources: [google.com/tpu]
      flavors:
        - {name: tpu-v6e, resources: [{name: google.com/tpu, nominalQuota: 8}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: vision}
spec:
  cohortName: research
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: vision}
  fairSharing: {weight: 1}
  preemption: {reclaimWithinCohort: Any, withinClusterQueue: LowerPriority}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 512Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a100-40gb, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
        - {name: a100-80gb, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
        - {name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
    - coveredResources: [google.com/tpu]
      flavors:
        - {name: tpu-v6e, resources: [{name: google.com/tpu, nominalQuota: 0}]}
---
# The lending limit keeps 4 GPUs idle, so that urgent jobs need not wait for a borrower to stop.
# It lists no TPUs, so it cannot borrow them.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: speech}
spec:
  cohortName: product
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: speech}
  fairSharing: {weight: 1}
  preemption: {reclaimWithinCohort: Any, withinClusterQueue: LowerPriority}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 512Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: a100-40gb
          resources: [{name: nvidia.com/gpu, nominalQuota: 8, lendingLimit: 4}]
        - {name: a100-80gb, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
        - {name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
---
# Best effort: with no reservation and weight 0, it borrows last and is preempted first.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: default}
spec:
  cohortName: product
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: default}
  fairSharing: {weight: 0}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 0}, {name: memory, nominalQuota: 0}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a100-40gb, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
        - {name: a100-80gb, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
        - {name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}
