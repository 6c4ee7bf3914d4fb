"""Topology-aware placement: which racks, blocks or nodes get a workload's pods. Pure.

Its state is `quota.terrain.Terrain`. `vacancy` counts the pods that each leaf of a layout could
take, and `packing` chooses among them. `siting` does that for a whole workload, and `repair` after
a node has failed. `fitting.sites` joins it to flavors and preemption. `demand` says which flavors
can serve a request at all, for which the hub needs no nodes.
"""
