"""The admission engine: quota, flavors, queue order and preemption. Pure.

`graph.QuotaGraph` is the state: configuration, and who holds quota. Three functions ask it
questions and change nothing: `flavors.assign_flavors`, `preemption.find_victims`, and
`nomination.nominate`, which joins the two. `backlog.Backlog` has the waiting workloads,
`scheduler.Scheduler` decides for them, and `status` reports on queues. `workloads` translates
between all this and Kueue's Workload objects.
"""
