"""Waiting workloads: their order, and which are worth a try. Start at `scheduler.Scheduler`."""
