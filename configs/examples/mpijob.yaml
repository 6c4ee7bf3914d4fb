# A launcher and two ranks. Give both an image that has MPI and sshd.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: mpi
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 500m, memory: 1Gi}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: mpi
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 2, memory: 1Gi}
