"""A Workload's next status: a `draft`, and the edits that the agent's parts make to it."""
