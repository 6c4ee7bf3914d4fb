"""What a process needs of its machine: binaries, children, certificates and an etcd."""
