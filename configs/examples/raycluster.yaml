# It holds its quota until it is deleted or suspended.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: notebook
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: head
            image: rayproject/ray:2.46.0
            resources:
              requests: {cpu: 1, memory: 2Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 2
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: rayproject/ray:2.46.0
              resources:
                requests: {cpu: 2, memory: 2Gi}
