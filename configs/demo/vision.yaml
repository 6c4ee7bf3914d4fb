# Jobs that name the accelerators that suit them, whatever each cloud calls those.
apiVersion: batch/v1
kind: Job
metadata:
  name: diffusion
  namespace: vision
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
          command: [sleep, "12"]
          resources:
            requests: {cpu: 16, memory: 128Gi}
            limits: {nvidia.com/gpu: 8}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: segment
  namespace: vision
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    multikueue.dev/accelerators: a100-80gb
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "9"]
          resources:
            requests: {cpu: 8, memory: 64Gi}
            limits: {nvidia.com/gpu: 4}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: detect
  namespace: vision
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    multikueue.dev/accelerators: a100
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "10"]
          resources:
            requests: {cpu: 8, memory: 64Gi}
            limits: {nvidia.com/gpu: 4}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: video
  namespace: vision
  labels:
    kueue.x-k8s.io/queue-name: default
  annotations:
    multikueue.dev/accelerators: a100-80gb
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "11"]
          resources:
            requests: {cpu: 16, memory: 128Gi}
            limits: {nvidia.com/gpu: 8}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: embed
  namespace: vision
  labels:
    kueue.x-k8s.io/queue-name: default
    kueue.x-k8s.io/priority-class: low
  annotations:
    multikueue.dev/accelerators: a100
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
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tpu-vit
  namespace: vision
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
          command: [sleep, "8"]
          resources:
            requests: {cpu: 8, memory: 64Gi}
            limits: {google.com/tpu: 4}
