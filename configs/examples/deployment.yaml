# Three replicas, placed together on one cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  replicas: 3
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
    spec:
      containers:
        - name: main
          image: python:3.13-slim
          command: [sleep, infinity]
          resources:
            requests: {cpu: 1, memory: 1Gi}
