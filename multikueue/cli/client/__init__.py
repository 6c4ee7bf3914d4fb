"""The work of the commands that are clients of the hub's API.

The modules here are shared: the connection, and the terminal. Each command's own is in `jobs`,
`clusters` or `fleet`.
"""
