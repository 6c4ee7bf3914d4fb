"""Logs, spans and metrics: what the hub and the agent report in the same way."""
