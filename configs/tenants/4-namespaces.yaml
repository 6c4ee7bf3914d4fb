# A job with no queue label goes to the LocalQueue named `default` in its namespace.
apiVersion: v1
kind: Namespace
metadata: {name: language}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: language}
spec: {clusterQueue: language}
---
apiVersion: v1
kind: Namespace
metadata: {name: vision}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: vision}
spec: {clusterQueue: vision}
---
apiVersion: v1
kind: Namespace
metadata: {name: speech}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: speech}
spec: {clusterQueue: speech}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: default}
spec: {clusterQueue: default}
