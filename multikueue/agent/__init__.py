"""The admission engine as a controller for one plain Kubernetes cluster."""
