"""`multikueue simulate`: replays a trace over a fleet on virtual time, with nothing going wrong.

A `setup` and a trace from `traces` go into `replay`. There one of the `dispatchers` sends the jobs
to `worker`s, the `ledger` notes what ran, and `report` turns that into figures.
`docs/reference/planning.md` states the model's assumptions.
"""
