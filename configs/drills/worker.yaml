# Room for the steady load, but not for the backlog that a fault leaves.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: drill}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 8}, {name: memory, nominalQuota: 1Gi}]
