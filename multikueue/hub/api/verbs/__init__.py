"""Kubernetes' verbs, on any resource that the hub stores or derives."""
