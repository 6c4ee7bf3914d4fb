"""A job as a worker has it: how its copy, its tickets and its pods are made and recognised."""
