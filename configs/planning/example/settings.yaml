# The hub's --config file.
capacity:
  - {kind: reserved, price: 2}
  - {kind: on-demand, price: 5}
