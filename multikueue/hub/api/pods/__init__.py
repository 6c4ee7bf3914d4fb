"""Pods: those that are read through from the workers, and those that users create on the hub."""
