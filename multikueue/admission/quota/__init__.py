"""The engine's state: queues and cohorts, and who holds quota. Start at `graph.QuotaGraph`.

A holder's room on nodes is charged with its quota, so `terrain` is here too: the nodes, and in
`leaf_usage` what is taken on them. `layout` arranges one flavor's nodes by its Topology's levels.
"""
