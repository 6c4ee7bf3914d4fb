"""Lends what services leave unused to batch jobs, and takes it back.

`usage` reads a sample of metrics, `lender` predicts what one node can spare, `victims` chooses who
must leave, and `colocator` joins them. `model.hardware.colocation` says which jobs may borrow.
"""
