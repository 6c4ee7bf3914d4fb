"""The agent's decisions: objects and answers in, requests out. Pure.

`controller.Controller` is the one way in. `changes` keeps each object in a `cache` and tells the
`parts`, which put what needs a look on the `agenda`. `answers` deals with what comes of a request.
Of the parts, `workloads` decides what becomes of a Workload, and `jobs` makes its job follow.
"""
