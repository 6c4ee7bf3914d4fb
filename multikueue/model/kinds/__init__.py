"""Kinds of job. The hub and the agent know one only as a `kind.JobKind`.

`table` lists them all. Most are data: a `description.Description`, which `described` makes into a
kind. `CONTRIBUTING.md` shows how to add one.
"""
