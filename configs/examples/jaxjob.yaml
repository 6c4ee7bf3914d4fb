# Three processes.
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata:
  name: diffusion
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  jaxReplicaSpecs:
    Worker:
      replicas: 3
      template:
        spec:
          containers:
            - name: jax
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 1, memory: 1Gi}
