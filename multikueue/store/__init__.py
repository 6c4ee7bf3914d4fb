"""The hub's use of etcd: election, grouped commits and the stored format."""
