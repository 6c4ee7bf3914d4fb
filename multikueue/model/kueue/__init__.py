"""Kueue's `v1beta2` API as typed structs.

`common`, `queues`, `setup` and `workload` have the types, and `schema` the table of kinds.
`model.kueue_validation` checks what users send. To read what a cluster holds, use
`model.decoding.decode`.
"""
