"""The jobs to replay, and the four sources of them."""
