# One master and two workers.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: resnet
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: pytorch
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 2, memory: 1Gi}
    Master:
      replicas: 1
      template:
        spec:
          containers:
            - name: pytorch
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 1, memory: 1Gi}
