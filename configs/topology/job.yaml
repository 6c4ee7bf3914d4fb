# Two whole nodes in one rack. Both workers have the quota, and only aks has such a rack.
apiVersion: batch/v1
kind: Job
metadata:
  name: one-rack
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: racks
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: example.com/rack
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 8}
