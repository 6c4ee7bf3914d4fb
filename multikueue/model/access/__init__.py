"""Who may do what: users' roles and tokens on the hub, and the hub's own role on a worker."""
