"""The real dispatcher and the real agent in a simulated fleet, on virtual time and from one seed.

Nothing here reads a clock, runs an event loop or iterates over a set, so a seed replays exactly.
"""
