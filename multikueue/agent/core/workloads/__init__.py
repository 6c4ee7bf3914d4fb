"""A Workload, from its creation to its end.

A `case.Case` is one Workload with its job. `ledger` keeps the admission engine in step with them,
and `lifecycle` turns its decisions into each one's next status.
"""
