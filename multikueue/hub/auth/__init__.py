"""Who is calling, and what they may do. `docs/admin/teams.md` describes it for operators.

`authenticator` turns a bearer token into a `User`, and `access` has the one rule that each route
and path of the API is held to.
"""
