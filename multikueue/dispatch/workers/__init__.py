"""What the hub knows of each worker, from its watches and from how it has behaved."""
