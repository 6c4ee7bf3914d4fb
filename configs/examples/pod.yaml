# A pod by itself. If it is preempted, it runs again.
apiVersion: v1
kind: Pod
metadata:
  name: convert
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: python:3.13-slim
      command: [sleep, "600"]
      resources:
        requests: {cpu: 1, memory: 1Gi}
