"""What a worker's connection tells the dispatcher: `found`, `changed`, `synced`, then `lost`."""

from collections.abc import Mapping

from multikueue.admission.quota.graph import CONFIGURATION
from multikueue.dispatch.attempts.collector import Collector
from multikueue.dispatch.attempts.lifecycle import Attempts
from multikueue.dispatch.launch.launcher import Launcher
from multikueue.dispatch.relocation.departures import Departures
from multikueue.dispatch.relocation.restoration import Restoration
from multikueue.dispatch.setup import Setup
from multikueue.dispatch.workers.inventory import LISTED
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model import resources
from multikueue.model.errors import Problem
from multikueue.model.objects import Key, Object
from multikueue.model.resources import Resource


class WorkerEvents:
    def __init__(
        self,
        world: World,
        setup: Setup,
        collector: Collector,
        attempts: Attempts,
        launcher: Launcher,
        departures: Departures,
        restoration: Restoration,
    ) -> None:
        self._world = world
        self._setup = setup
        self._collector = collector
        self._attempts = attempts
        self._launcher = launcher
        self._departures = departures
        self._restoration = restoration

    def found(self, name: str, cluster_id: str) -> None:
        """Raises a Problem to refuse the connection."""
        if name not in self._world.federation.workers:
            raise Problem("it was removed")
        self._setup.identify(name, cluster_id)

    def changed(self, name: str, resource: Resource, key: Key, obj: Object | None) -> None:
        worker = self._world.federation.workers.get(name)
        if worker is None or (mirror := worker.mirror) is None:
            return
        if resource in CONFIGURATION:
            if mirror.graph.apply(resource, key, obj) and worker.live:
                self._setup.worker_changed(name)
        elif resource is resources.WORKLOAD:
            self._workload_changed(mirror, key, obj)
        elif resource in LISTED:
            mirror.inventory.apply(resource, key, obj)
            if resource is resources.CONFIG_MAP:
                self._attempts.deliveries.review(mirror, key)
            elif mirror.inventory.outdates_answers(resource, key):
                self._setup.worker_changed(name)
        elif (kind := self._world.kinds.get(resource)) is None:
            blueprints = self._world.kinds.blueprints[resource]
            if mirror.support.apply(blueprints, resource, key, obj) and worker.live:
                self._setup.worker_changed(name)
        elif obj and self._world.kinds.is_part_of_job(obj):
            return  # a RayJob's RayCluster has its labels, and is no copy
        elif (copy := mirror.apply_copy(kind, key, obj)) and worker.live:
            self._attempts.copy_changed(copy, gone=obj is None)
            self._take_late_result(copy)
            self._collector.review(mirror, kind, key)

    def has_long_line(self, name: str) -> bool:
        worker = self._world.federation.workers.get(name)
        return bool(worker and worker.mirror and worker.mirror.promptness.has_long_line)

    def lacks(self, name: str, obstacles: Mapping[Resource, str]) -> None:
        """Each kind or blueprint that the hub cannot watch there, with why."""
        worker = self._world.federation.workers.get(name)
        if worker and worker.mirror:
            worker.mirror.support.obstacles = obstacles
            if worker.live:
                self._setup.worker_changed(name)

    def shows(self, name: str, resource: Resource, namespace: str, is_shown: bool) -> None:
        """Whether it lets the hub list those objects in that namespace, or with "" in all."""
        worker = self._world.federation.workers.get(name)
        if worker and worker.mirror:
            shown = worker.mirror.inventory.shown
            (shown.add if is_shown else shown.discard)((resource, namespace))
            if worker.live:
                self._setup.worker_changed(name)
                self._attempts.deliveries.review_all(worker.live)

    def synced(self, name: str, namespaces: frozenset[str] | None = None) -> None:
        """`namespaces` are those that it lets the hub into, if not all."""
        worker = self._world.federation.workers.get(name)
        if worker is None or (mirror := worker.mirror) is None:
            return
        worker.trouble, mirror.namespaces = None, namespaces
        self._setup.worker_changed(name)
        if self._world.restored:
            self._restoration.compare(mirror)
        for copy in mirror.copies.values():
            if job := self._collector.job_of(copy):
                self._attempts.post_mortems.catch_up(job, copy)
        self._attempts.worker_synced(mirror)
        for copy in list(mirror.copies.values()):
            self._take_late_result(copy)
        self._collector.review_all(mirror)
        self._attempts.deliveries.review_all(mirror)

    def lost(self, name: str, trouble: str, *, silent: bool = False) -> None:
        """`silent` is for a worker that gave no answer, and not for one that refused the hub."""
        if (worker := self._world.federation.workers.get(name)) is None:
            return
        self._departures.note_silence(worker, silent)
        if worker.mirror is None and worker.trouble == trouble:
            return
        mirror, worker.mirror, worker.trouble = worker.mirror, None, trouble
        self._world.forget_requests(name)
        self._setup.worker_changed(name)
        if worker.cluster_id:
            self._launcher.worker_lost(worker.cluster_id, mirror)

    def _workload_changed(self, mirror: Mirror, key: Key, workload: Object | None) -> None:
        ticket = mirror.tickets.get(key)
        copy_uid = mirror.apply_workload(key, workload)
        if ticket := mirror.tickets.get(key, ticket):
            if job := self._collector.job_of(ticket):
                self._launcher.races.ticket_changed(job, mirror, key)
                self._attempts.advance(job)
            self._collector.review_ticket(mirror, key)
        elif copy_uid:
            self._attempts.workload_changed(copy_uid)

    def _take_late_result(self, copy: Object) -> None:
        if job := self._collector.job_of(copy):
            self._departures.take_late_result(job, copy)
