"""The hub's I/O with its workers: a link to each, and the watches and calls that go over it."""
