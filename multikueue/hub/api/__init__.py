"""The hub's Kubernetes API. `docs/api.md` describes it for users.

`app` turns a request into a `Call`, and `routes` has the table of what is served. `views` shows
stored entries as objects, and `rules` decides what may be stored.
"""
