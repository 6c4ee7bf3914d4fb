"""The agent's decisions: objects and answers in, requests out. Pure.

`controller.Controller` is the one way in. It keeps each object in a `cache`, and an `agenda` of
those that need a look. `workloads` decides what becomes of a Workload, and `jobs` makes its job
follow.
"""
