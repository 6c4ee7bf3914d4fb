"""Real control planes on loopback with simulated nodes, and the guarantee checker."""
