"""A committed attempt, from its start until nothing of it is left on its worker.

`lifecycle` takes in the evidence, and `steps` sends the next request. `deliveries` brings its
ConfigMaps beforehand. The others each look for one kind of trouble, or clean up.
"""
