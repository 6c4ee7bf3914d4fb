# It needs a worker that has the runtime in for-workers/.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: finetune
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  runtimeRef:
    name: fetch-and-train
  trainer:
    numNodes: 3
    resourcesPerNode:
      requests: {cpu: 2, memory: 2Gi}
