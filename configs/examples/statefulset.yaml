# Two replicas. Quota for both is taken before the first starts.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: index
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  replicas: 2
  selector:
    matchLabels: {app: index}
  template:
    metadata:
      labels: {app: index}
    spec:
      containers:
        - name: main
          image: python:3.13-slim
          command: [sleep, infinity]
          resources:
            requests: {cpu: 1, memory: 1Gi}
