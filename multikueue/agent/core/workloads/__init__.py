"""A Workload, from its creation to its end.

A `case.Case` is one Workload with its job, and `cases` hears all news of them. `ledger` keeps the
admission engine in step. `writer` gives each one's next write: its status by `lifecycle`, and all
else by `pairing`.
"""
