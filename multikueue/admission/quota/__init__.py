"""The engine's state: queues and cohorts, and who holds quota. Start at `graph.QuotaGraph`."""
