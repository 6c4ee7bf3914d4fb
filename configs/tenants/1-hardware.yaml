# A worked example of a tenant tree, sized for the sandbox's fleet:
#
#   kubectl apply -f configs/tenants
#   multikueue tree
#
#   company         the shared pool: 8 A100 40 GB, 8 A100 80 GB, 16 H100
#   ├─ research     weight 3; only shares
#   │  ├─ language  weight 2; 8 H100 and 8 TPU chips reserved
#   │  └─ vision    weight 1; 8 A100 80 GB reserved
#   └─ product      weight 1; only shares, and borrows at most 8 H100
#      ├─ speech    weight 1; 8 A100 40 GB reserved, of which 4 are never lent
#      └─ default   weight 0; nothing reserved
#
# The names are the sandbox's, so there it replaces the flat cohort, and jobs run at once. On your
# own fleet each worker needs the namespaces and LocalQueues too. Weights count only on a hub that
# runs with --fair-sharing.
#
# A flavor stands for every worker's flavor whose node labels name the same accelerator.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: general}
spec: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100-40gb}
spec:
  nodeLabels:
    multikueue.dev/accelerator: a100-40gb
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100-80gb}
spec:
  nodeLabels:
    multikueue.dev/accelerator: a100-80gb
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: h100}
spec:
  nodeLabels:
    multikueue.dev/accelerator: h100
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: tpu-v6e}
spec:
  nodeLabels:
    multikueue.dev/accelerator: tpu-v6e
    cloud.google.com/gke-tpu-topology: 2x4
