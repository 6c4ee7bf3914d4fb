# One master and two workers.
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: churn
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  xgbReplicaSpecs:
    Master:
      replicas: 1
      template:
        spec:
          containers:
            - name: xgboost
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 1, memory: 1Gi}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: xgboost
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 1, memory: 1Gi}
