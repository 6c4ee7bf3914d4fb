"""The vocabulary. Pure.

The modules here are about any Kubernetes object, or are small tools that every layer uses. Each
subpackage has one topic. `kueue_validation` needs two of them, `kueue` and `pods`.
"""
