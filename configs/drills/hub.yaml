# Less than the workers have together, so that a backlog meets the global limit too.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: drill}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources: [{name: cpu, nominalQuota: 12}, {name: memory, nominalQuota: 1Gi}]
