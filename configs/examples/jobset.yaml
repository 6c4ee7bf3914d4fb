# A coordinator, and two slices of two hosts each.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: slices
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  replicatedJobs:
    - name: coordinator
      template:
        spec:
          template:
            spec:
              containers:
                - name: main
                  image: python:3.13-slim
                  command: [sleep, "600"]
                  resources:
                    requests: {cpu: 500m, memory: 512Mi}
    - name: slice
      replicas: 2
      template:
        spec:
          parallelism: 2
          completions: 2
          template:
            spec:
              containers:
                - name: main
                  image: python:3.13-slim
                  command: [sleep, "600"]
                  resources:
                    requests: {cpu: 1, memory: 1Gi}
