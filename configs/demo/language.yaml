# Large gangs on H100s, and two jobs that take turns on the one TPU slice.
apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
  namespace: language
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    multikueue.dev/accelerators: h100
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "14"]
          resources:
            requests: {cpu: 16, memory: 128Gi}
            limits: {nvidia.com/gpu: 8}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tpu-distil
  namespace: language
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    multikueue.dev/accelerators: tpu-v6e
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "12"]
          resources:
            requests: {cpu: 8, memory: 64Gi}
            limits: {google.com/tpu: 4}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  namespace: language
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    multikueue.dev/accelerators: h100,a100-80gb
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "10"]
          resources:
            requests: {cpu: 16, memory: 128Gi}
            limits: {nvidia.com/gpu: 8}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tpu-evaluate
  namespace: language
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    multikueue.dev/accelerators: tpu-v6e
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "9"]
          resources:
            requests: {cpu: 8, memory: 64Gi}
            limits: {google.com/tpu: 4}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: long-context
  namespace: language
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    multikueue.dev/accelerators: h100
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "10"]
          resources:
            requests: {cpu: 16, memory: 128Gi}
            limits: {nvidia.com/gpu: 8}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: release-check
  namespace: language
  labels:
    kueue.x-k8s.io/queue-name: default
    kueue.x-k8s.io/priority-class: high
  annotations:
    multikueue.dev/accelerators: h100,a100-80gb
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "7"]
          resources:
            requests: {cpu: 8, memory: 64Gi}
            limits: {nvidia.com/gpu: 4}
