# For the sandbox's hub, and for its workers onprem and aks. Each of those has two nodes of this
# flavor: onprem's are in two racks, and aks's in one. With `multikueue sandbox --dir fleet`:
#
#   for cluster in onprem aks; do
#     kubectl --kubeconfig fleet/$cluster/kubeconfig apply -f configs/topology/queues.yaml
#   done
#   export KUBECONFIG=fleet/hub/admin.kubeconfig
#   kubectl apply -f configs/topology
#   multikueue explain one-rack   # after a few seconds: withdrawn from onprem, and running on aks
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: racks}
spec:
  levels:
    - nodeLabel: example.com/rack
    - nodeLabel: kubernetes.io/hostname
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: infiniband}
spec:
  topologyName: racks
  nodeLabels:
    example.com/fabric: infiniband
  tolerations:
    - {key: sku, operator: Exists, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: racks}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: infiniband, resources: [{name: nvidia.com/gpu, nominalQuota: 16}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: racks, namespace: default}
spec: {clusterQueue: racks}
