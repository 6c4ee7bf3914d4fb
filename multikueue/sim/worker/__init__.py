"""A simulated cluster: its API server, its controllers, and the real agent on top."""
