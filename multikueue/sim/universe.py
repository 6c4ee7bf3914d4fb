"""Everything that one simulation consists of."""

from multikueue.model.objects import key_of
from multikueue.model.resources import JOB
from multikueue.sandbox.guarantees.evidence import History
from multikueue.sim.fleets import Fleet
from multikueue.sim.hub.replicas import Replicas
from multikueue.sim.hub.store import Entry, Etcd
from multikueue.sim.hub.wire import Wire
from multikueue.sim.timeline import Timeline
from multikueue.sim.worker.cluster import Cluster


class Universe:
    def __init__(self, timeline: Timeline, fleet: Fleet) -> None:
        self.timeline = timeline
        self.fleet = fleet
        self.history = History()
        self.clusters = {plan.name: Cluster(timeline, plan) for plan in fleet.workers}
        self.wires = {name: Wire(timeline, cluster) for name, cluster in self.clusters.items()}
        self.etcd = Etcd(timeline)
        self.etcd.entries = {(resource, key_of(obj)): Entry(obj) for resource, obj in fleet.setup}
        self.hubs = Replicas(timeline, self.etcd, fleet.policy, list(self.wires.values()))

    def committed_jobs(self) -> list[Entry]:
        return [entry for (resource, _), entry in self.etcd.entries.items() if resource is JOB]
