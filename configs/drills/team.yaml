# On the hub and on both workers of `multikueue drill`.
apiVersion: v1
kind: Namespace
metadata: {name: drill}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: general}
spec: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: drill}
spec: {clusterQueue: drill}
