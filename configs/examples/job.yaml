# Four shards, two at a time. A shard is tried twice, unless it exits with 2 for bad input.
apiVersion: batch/v1
kind: Job
metadata:
  name: shards
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 2
  backoffLimitPerIndex: 1
  podFailurePolicy:
    rules:
      - action: FailIndex
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      containers:
        - name: shard
          image: python:3.13-slim
          command: [sleep, "600"]
          resources:
            requests: {cpu: 1, memory: 1Gi}
      restartPolicy: Never
