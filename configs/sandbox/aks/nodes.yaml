# Simulated node pools, labelled and tainted as on AKS.
name: cpu
count: 2
allocatable: {cpu: 64, memory: 512Gi}
labels:
  node.kubernetes.io/instance-type: Standard_E64s_v5
  kubernetes.azure.com/agentpool: cpu
---
name: nd-a100
count: 2
allocatable: {cpu: 96, memory: 900Gi, nvidia.com/gpu: 8}
racks: [north]
labels:
  example.com/fabric: infiniband
  node.kubernetes.io/instance-type: Standard_ND96asr_v4
  kubernetes.azure.com/agentpool: nda100
  kubernetes.azure.com/accelerator: nvidia
  kubernetes.azure.com/priority: regular
taints:
  - {key: sku, value: gpu, effect: NoSchedule}
