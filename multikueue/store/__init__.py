"""The hub's use of etcd: election, grouped commits, following, upkeep and backups."""
