# Simulated node pools, labelled and tainted as on GKE.
name: cpu
allocatable: {cpu: 128, memory: 864Gi}
labels:
  node.kubernetes.io/instance-type: n2-highmem-128
  cloud.google.com/gke-nodepool: cpu
---
name: a3-high
count: 2
allocatable: {cpu: 208, memory: 1872Gi, nvidia.com/gpu: 8}
labels:
  node.kubernetes.io/instance-type: a3-highgpu-8g
  cloud.google.com/gke-nodepool: a3-high
  cloud.google.com/gke-accelerator: nvidia-h100-80gb
  cloud.google.com/gke-accelerator-count: "8"
taints:
  - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
---
# One slice of eight chips on two hosts.
name: trillium
count: 2
allocatable: {cpu: 180, memory: 720Gi, google.com/tpu: 4}
labels:
  node.kubernetes.io/instance-type: ct6e-standard-4t
  cloud.google.com/gke-nodepool: trillium
  cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice
  cloud.google.com/gke-tpu-topology: 2x4
taints:
  - {key: google.com/tpu, value: present, effect: NoSchedule}
