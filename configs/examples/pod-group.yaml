# Three pods that start together, on one cluster.
---
apiVersion: v1
kind: Pod
metadata:
  name: learner
  labels:
    kueue.x-k8s.io/queue-name: default
    kueue.x-k8s.io/pod-group-name: self-play
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "3"
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: python:3.13-slim
      command: [sleep, "600"]
      resources:
        requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: actor-0
  labels:
    kueue.x-k8s.io/queue-name: default
    kueue.x-k8s.io/pod-group-name: self-play
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "3"
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: python:3.13-slim
      command: [sleep, "600"]
      resources:
        requests: {cpu: 1, memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: actor-1
  labels:
    kueue.x-k8s.io/queue-name: default
    kueue.x-k8s.io/pod-group-name: self-play
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "3"
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: python:3.13-slim
      command: [sleep, "600"]
      resources:
        requests: {cpu: 1, memory: 1Gi}
