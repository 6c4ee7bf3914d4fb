# Two workers.
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata:
  name: ocr
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  paddleReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: paddle
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 1, memory: 1Gi}
