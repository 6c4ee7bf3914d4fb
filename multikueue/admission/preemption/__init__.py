"""Chooses whom to preempt, and evicts no one. Start at `victims.find_victims`."""
