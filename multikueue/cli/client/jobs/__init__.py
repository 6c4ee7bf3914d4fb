"""The commands on jobs. `lookup` finds the jobs that a user names."""
