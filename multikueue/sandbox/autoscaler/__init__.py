"""A simulated cluster autoscaler, which answers ProvisioningRequests with simulated nodes."""
