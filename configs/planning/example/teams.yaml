# For the hub and every worker. On a worker, all teams share the one ClusterQueue `gpus`.
apiVersion: v1
kind: Namespace
metadata: {name: language}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: language}
spec: {clusterQueue: gpus}
---
apiVersion: v1
kind: Namespace
metadata: {name: vision}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: vision}
spec: {clusterQueue: gpus}
---
apiVersion: v1
kind: Namespace
metadata: {name: speech}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: speech}
spec: {clusterQueue: gpus}
---
apiVersion: v1
kind: Namespace
metadata: {name: robotics}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: robotics}
spec: {clusterQueue: gpus}
---
apiVersion: v1
kind: Namespace
metadata: {name: search}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: search}
spec: {clusterQueue: gpus}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata: {name: normal}
value: 100
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata: {name: high}
value: 1000
