"""`multikueue migrate`: moves queues between a MultiKueue manager and a hub, as their client."""
