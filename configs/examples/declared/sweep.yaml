# A job of the kind that kinds.yaml declares.
apiVersion: example.com/v1
kind: Sweep
metadata:
  name: rates
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  tuner:
    spec:
      containers:
        - name: main
          image: python:3.13-slim
          command: [sleep, "600"]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
  trials:
    - name: small
      copies: 2
      template:
        spec:
          containers:
            - name: main
              image: python:3.13-slim
              command: [sleep, "600"]
              resources:
                requests: {cpu: 1, memory: 1Gi}
