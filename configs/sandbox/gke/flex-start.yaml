# A queue for the flex-start flavor in queues.yaml. The sandbox does not create it, since its quota
# stands for no nodes: apply it to gke yourself.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: flex-start}
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks: [{name: flex-start}]
  resourceGroups:
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: a3-high-flex-start
          resources:
            - {name: cpu, nominalQuota: 1664}
            - {name: memory, nominalQuota: 14976Gi}
            - {name: nvidia.com/gpu, nominalQuota: 64}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: flex-start, namespace: default}
spec: {clusterQueue: flex-start}
