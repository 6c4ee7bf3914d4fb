"""Topology-aware placement: which racks, blocks or nodes get a workload's pods. Pure.

`terrain.Terrain` is the state: the nodes, and in `tab` what is taken on them. `layout` arranges one
flavor's nodes by its Topology's levels, `vacancy` counts the pods that each leaf could take, and
`packing` chooses among them. `siting` does that for a whole workload, and `repair` after a node has
failed. `nomination` joins it to flavors and preemption. `demand` says which flavors can serve a
request at all, for which the hub needs no nodes.
"""
