"""The workers' health and capacity, at the time of a scrape."""

from functools import partial

from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.overview import top_of
from multikueue.dispatch.policy import Mode
from multikueue.telemetry.metrics import Gauges


def fleet_gauges(dispatcher: Dispatcher) -> Gauges:
    gauges, top = Gauges(), top_of(dispatcher)
    gauges.set("multikueue_paused", "1 while no job is placed or moved.", top.paused)
    for worker in top.clusters:
        gauge = partial(gauges.set, cluster=worker.name)
        gauge("multikueue_worker_up", "1 while it is connected.", worker.trouble is None)
        gauge("multikueue_worker_jobs", "The hub's jobs that it holds.", worker.jobs)
        for mode in Mode:
            gauge("multikueue_worker_mode", "1 for its mode.", mode == worker.mode, mode=mode.value)
        for each in worker.resources:
            about = {"flavor": each.flavor, "resource": each.resource}
            gauge("multikueue_worker_capacity", "Its nominal quota.", each.capacity, **about)
            gauge("multikueue_worker_usage", "By the hub's jobs and its own.", each.used, **about)
    return gauges
