"""Flavors, a Topology, priority classes and a queue that the agent makes from the nodes."""
