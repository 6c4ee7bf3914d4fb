"""A queued job of any kind: the Workload that describes it, and how it is started and stopped."""
