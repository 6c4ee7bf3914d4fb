"""The hub's decisions. Events in, actions out. Pure.

`dispatcher.Dispatcher` is the one way in, `actions` are what comes out, and `world.World` is what
its parts share. A job waits in `queueing` until `turns` takes it through `placement` to `launch`.
`attempts` follows it from there, and `relocation` takes it to another worker. `jobs` and `workers`
are the state that those read, and `remote` is what goes to a worker. `reports`, `explaining` and
`overview` are for people.
"""
