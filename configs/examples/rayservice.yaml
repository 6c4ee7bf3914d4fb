# Ray Serve. List your applications in serveConfigV2.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: embeddings
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  serveConfigV2: |
    applications: []
  rayClusterConfig:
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
