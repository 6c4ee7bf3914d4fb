"""The hub's Kubernetes API. `docs/reference/api.md` describes it for users.

`app` takes each request, and `serving` turns it into a `Call`. `routes` and `paths` are the tables
of what is served, and to whom. The handlers are in `verbs`, `pods`, `fleet` and `identity`. `views`
shows stored entries as objects, and `rules` decides what may be stored.
"""
