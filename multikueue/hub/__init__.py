"""The hub process: its Kubernetes API, and the I/O around the dispatcher."""
