"""What a leader reports of its work: spans, metrics, latency and log lines. It decides nothing."""
