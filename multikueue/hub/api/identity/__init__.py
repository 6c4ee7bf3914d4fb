"""The endpoints about callers: tokens, `whoami` and `can-i`. `hub.auth` finds who is calling."""
