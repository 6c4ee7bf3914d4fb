"""The admission webhook, which keeps a queued job suspended until the agent starts it."""
