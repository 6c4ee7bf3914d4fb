"""What must hold as a simulation goes, once it has settled, and after its jobs are deleted."""
