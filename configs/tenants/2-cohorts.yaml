# Inner tenants are Cohorts. They take no jobs: they only share quota among their children.
#
# Quota on the root is the shared pool. It belongs to no team, so all use of it is borrowing. The
# pool and the teams' reservations add up to the fleet, which `multikueue top` shows.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: company}
spec:
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 192}, {name: memory, nominalQuota: 1536Gi}]
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: a100-40gb, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
        - {name: a100-80gb, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
        - {name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 16}]}
---
# When both departments have jobs waiting, research gets three times as much of the pool.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: research}
spec:
  parentName: company
  fairSharing: {weight: 3}
---
# A borrowing limit on a Cohort caps its teams together, even while the pool is idle.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: product}
spec:
  parentName: company
  fairSharing: {weight: 1}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: h100
          resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 8}]
