# A sweep that takes any NVIDIA GPU, and borrows what the other teams leave idle.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep-1
  namespace: speech
  labels:
    kueue.x-k8s.io/queue-name: default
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
  name: sweep-2
  namespace: speech
  labels:
    kueue.x-k8s.io/queue-name: default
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
  name: sweep-3
  namespace: speech
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "8"]
          resources:
            requests: {cpu: 8, memory: 64Gi}
            limits: {nvidia.com/gpu: 4}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep-4
  namespace: speech
  labels:
    kueue.x-k8s.io/queue-name: default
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
  name: sweep-5
  namespace: speech
  labels:
    kueue.x-k8s.io/queue-name: default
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
  name: sweep-6
  namespace: speech
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "8"]
          resources:
            requests: {cpu: 8, memory: 64Gi}
            limits: {nvidia.com/gpu: 4}
