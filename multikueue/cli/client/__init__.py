"""The work of the commands that are clients of the hub's API."""
