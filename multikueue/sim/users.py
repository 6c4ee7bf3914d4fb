"""What people do: at the hub, and as a worker's own tenants."""

from collections.abc import Callable
from functools import partial

import msgspec
from msgspec.structs import replace

from multikueue.dispatch.explaining import views
from multikueue.dispatch.jobs.records import JobRecord
from multikueue.dispatch.reports.stages import trace_of
from multikueue.model import labels
from multikueue.model.objects import Object, key_of, merge_patch, nest
from multikueue.model.resources import JOB
from multikueue.sandbox.guarantees.evidence import name_of
from multikueue.sim.fleets import NAMESPACE
from multikueue.sim.hub.store import Address, Entry
from multikueue.sim.hub.term import Term, job_of, record_of
from multikueue.sim.universe import Universe


def submit(universe: Universe, job: Object) -> None:
    timeline = universe.timeline
    uid, address = timeline.dice.uid(), (JOB, key_of(job))
    job = merge_patch(job, {"metadata": {"uid": uid, "resourceVersion": "1"}})

    def create(hub: Term) -> None:
        if address not in hub.store.latest:
            hub.put(address, Entry(job, msgspec.json.encode(JobRecord(received_at=timeline.now))))
            hub.store.barrier(lambda: universe.history.acknowledged.update({uid: name_of(job)}))

    ask_hub(universe, create)


def suspend(universe: Universe, name: str, suspended: bool) -> None:
    def edit(hub: Term, address: Address, entry: Entry) -> None:
        job = merge_patch(entry.obj, {"spec": {"suspend": suspended}})
        hub.put(address, Entry(job, entry.record))

    _ask_about(universe, name, edit)


def stop_recycling(universe: Universe, name: str) -> None:
    def edit(hub: Term, address: Address, entry: Entry) -> None:
        job = merge_patch(
            entry.obj, nest(("metadata", "annotations", labels.RECYCLE_LEAD_TIME), None)
        )
        hub.put(address, Entry(job, entry.record))

    _ask_about(universe, name, edit)


def steer(universe: Universe, name: str, **changes: bool | int) -> None:
    """Sets `active` or `priority` on the job's Workload."""

    def edit(hub: Term, address: Address, entry: Entry) -> None:
        record = replace(record_of(entry), **changes)
        hub.put(address, Entry(entry.obj, msgspec.json.encode(record)))

    _ask_about(universe, name, edit)


def delete(universe: Universe, name: str) -> None:
    def remove(hub: Term, address: Address, entry: Entry) -> None:
        universe.history.deleted.add(entry.obj["metadata"]["uid"])
        hub.delete_job(address)

    _ask_about(universe, name, remove)


def look(universe: Universe) -> None:
    """Reads all that the hub shows. It is enough that nothing raises."""

    def read(hub: Term) -> None:
        for entry in universe.committed_jobs():
            job = job_of(entry)
            hub.explainer.explain(job)
            views.workload_view(job, entry.obj, hub.explainer)
            views.event_views(job, entry.obj, hub.explainer)
            trace_of(job.uid, job.record)
        for cluster in universe.clusters:
            hub.dispatcher.rehearse_loss_of(cluster)
        for address in hub.dispatcher.setup.take_stale_statuses():
            if stale := hub.store.latest.get(address):
                hub.dispatcher.setup.status_of(address[0], stale.obj)

    ask_hub(universe, read)


def submit_locally(universe: Universe, cluster: str, job: Object) -> None:
    api = universe.clusters[cluster].api
    if key_of(job) not in api.objects[JOB]:
        api.create(JOB, job)


def _ask_about(
    universe: Universe, name: str, change: Callable[[Term, Address, Entry], None]
) -> None:
    def find(hub: Term) -> None:
        if entry := hub.store.latest.get(address := (JOB, (NAMESPACE, name))):
            change(hub, address, entry)

    ask_hub(universe, find)


def ask_hub(universe: Universe, request: Callable[[Term], None]) -> None:
    """Any replica that believes that it leads may get the request. With none, the user retries."""
    if running := universe.hubs.running:
        hub = universe.timeline.dice.choice(running)
        hub.process.after(0, partial(request, hub))
    else:
        universe.timeline.after(1, partial(ask_hub, universe, request))
