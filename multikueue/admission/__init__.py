"""The admission engine: quota, flavors, queue order and preemption. Pure."""
