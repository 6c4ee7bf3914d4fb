"""What carries one request of `KubeClient`, which itself signs in, retries and pages.

`interface` says what a transport does. `pooled` is the usual one, and small commands use `light`.
"""
