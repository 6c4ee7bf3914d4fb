"""A client and an informer for any server that speaks the Kubernetes API."""
