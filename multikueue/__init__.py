"""One job queue for the GPUs and TPUs of several Kubernetes clusters."""
