"""What carries one request of `KubeClient`, which itself signs in, retries and pages.

`interface` says what a transport does. The services use `pooled`, and commands `light`.
"""
