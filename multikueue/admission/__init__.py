"""The admission engine: quota, flavors, queue order and preemption. Pure.

`quota` is the state. `fitting`, `preemption` and `topology` ask it about one workload, and change
nothing. `queueing` has the waiting workloads, and decides for them. `status` reports on queues, and
`workloads` translates between all this and Kueue's Workload objects.
"""
