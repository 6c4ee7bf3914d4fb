"""Simulated nodes. The real scheduler binds pods to them, and no container is ever run."""
