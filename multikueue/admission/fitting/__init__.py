"""What one workload would get now, or what it lacks. Start at `nomination.nominate`."""
