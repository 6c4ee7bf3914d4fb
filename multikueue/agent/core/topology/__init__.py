"""Topology in the agent: it follows nodes and pods, ungates pods, and mends assignments."""
