# A chief, a parameter server and two workers.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: ranker
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  tfReplicaSpecs:
    Chief:
      replicas: 1
      template:
        spec:
          containers:
            - name: tensorflow
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 1, memory: 1Gi}
    PS:
      replicas: 1
      template:
        spec:
          containers:
            - name: tensorflow
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 500m, memory: 1Gi}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: tensorflow
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 2, memory: 1Gi}
