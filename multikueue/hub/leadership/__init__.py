"""One replica's life: it stands by, is elected, and for one term runs the dispatcher on etcd."""
