"""Whether the hub kept its guarantees, judged by what the workers really ran.

`checker` watches real servers. The other modules are pure, and take objects from any source.
"""
