"""Bringing the hub's queues and a worker's into line. Nothing here is on a job's path."""
