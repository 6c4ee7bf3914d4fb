# For trainjob.yaml. Apply it to workers that run Kubeflow Trainer, and not to the hub.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: fetch-and-train
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  template:
    spec:
      replicatedJobs:
        - name: dataset-initializer
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: dataset-initializer}
            spec:
              template:
                spec:
                  containers:
                    - name: dataset-initializer
                      image: python:3.13-slim
                      command: [sleep, "600"]
                      resources:
                        requests: {cpu: 500m, memory: 512Mi}
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              template:
                spec:
                  containers:
                    - name: node
                      image: python:3.13-slim
                      command: [sleep, "600"]
                      resources:
                        requests: {cpu: 1, memory: 1Gi}
