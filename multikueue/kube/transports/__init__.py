"""What carries one request of `KubeClient`, which itself signs in, retries and pages.

`interface` says what a transport does. `pooled` is the usual one, but takes longer to import than
a small command takes to run. So that uses `blocking`, or in an event loop `threaded`.
"""
