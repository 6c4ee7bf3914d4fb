"""The ProvisioningRequest admission check: a Workload with quota asks the autoscaler for nodes."""
