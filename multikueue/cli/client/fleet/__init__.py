"""The commands on the whole fleet: `top`, `tree`, `token` and `dashboard`."""
