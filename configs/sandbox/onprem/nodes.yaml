# Simulated node pools, labelled as NVIDIA's GPU feature discovery labels them.
name: cpu
allocatable: {cpu: 128, memory: 1Ti}
---
name: dgx-a100
count: 2
allocatable: {cpu: 256, memory: 2Ti, nvidia.com/gpu: 8}
racks: [east, west]
labels:
  example.com/fabric: infiniband
  nvidia.com/gpu.present: "true"
  nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
  nvidia.com/gpu.family: ampere
  nvidia.com/gpu.count: "8"
  nvidia.com/gpu.memory: "81920"
---
name: dgx-h100
allocatable: {cpu: 224, memory: 2Ti, nvidia.com/gpu: 8}
labels:
  nvidia.com/gpu.present: "true"
  nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
  nvidia.com/gpu.family: hopper
  nvidia.com/gpu.count: "8"
  nvidia.com/gpu.memory: "81559"
