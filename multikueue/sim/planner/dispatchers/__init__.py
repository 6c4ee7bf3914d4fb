"""What decides which job goes to which worker: the real hub, and the baselines beside it."""
