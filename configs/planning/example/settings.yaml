# The hub's --config file. The kubeconfigs are not read.
makeWayFor: 16
makeWayAfter: 24h
# Smallest first, so that small jobs leave the large clusters to large ones.
workers:
  west: west.kubeconfig
  south: south.kubeconfig
  north: north.kubeconfig
  east: east.kubeconfig
capacity:
  - {kind: reserved, price: 2}
  - {kind: on-demand, price: 5}
