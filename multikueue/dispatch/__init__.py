"""The hub's decisions. Events in, actions out. Pure.

`dispatcher.Dispatcher` is the one way in, `actions` are what comes out, and `world.World` is what
its parts share. A job goes through `queueing`, `placement`, `launch` and `attempts`, and
`relocation` takes it to another worker. `jobs` and `workers` are the state that those read, and
`reports` puts it into words.
"""
