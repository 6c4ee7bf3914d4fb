"""The dashboard: a page in `static/` that is a client of the hub's API, and what serves it."""
