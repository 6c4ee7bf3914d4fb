"""The cluster's pods: the room that they take, and the domain to which each gated one goes."""
