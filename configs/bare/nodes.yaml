# Simulated node pools, and nothing else: the agent generates this cluster's flavors and queue.
name: cpu
count: 2
allocatable: {cpu: 32, memory: 128Gi}
---
name: h100
count: 2
allocatable: {cpu: 96, memory: 900Gi, nvidia.com/gpu: 8}
labels:
  nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
taints:
  - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
