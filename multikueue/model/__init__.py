"""The vocabulary: Kubernetes and Kueue objects, quantities, pods and job kinds. Pure."""
