# For --change: the example's settings without makeWayFor, so scheduling is by the defaults.
# Smallest first, so that small jobs leave the large clusters to large ones.
workers:
  west: west.kubeconfig
  south: south.kubeconfig
  north: north.kubeconfig
  east: east.kubeconfig
capacity:
  - {kind: reserved, price: 2}
  - {kind: on-demand, price: 5}
