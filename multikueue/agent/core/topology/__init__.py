"""Topology in the agent: it follows nodes, keeps `pods` with their Workloads, and mends sites."""
