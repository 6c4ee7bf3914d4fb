"""The hub's configuration objects: taking them in, and the status that each should show."""

from multikueue.admission import status as queue_status
from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.quota.graph import CONFIGURATION
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred
from multikueue.dispatch.actions import Identified
from multikueue.dispatch.automated_quota import is_automated, with_quotas, workers_sum
from multikueue.dispatch.placement.arrivals import Arrivals
from multikueue.dispatch.placement.candidates import CandidateCache
from multikueue.dispatch.placement.reservations import Reservations
from multikueue.dispatch.policy import ClusterSettings, Mode, mode_of, settings_of
from multikueue.dispatch.reports.fleet_reports import FLEET
from multikueue.dispatch.workers.federation import CONNECTING
from multikueue.dispatch.world import World
from multikueue.model import labels
from multikueue.model.conditions import condition, conditions_of, find_condition, with_condition
from multikueue.model.errors import FieldError
from multikueue.model.objects import Key, Object, annotations_of, dig, key_of
from multikueue.model.resources import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    MULTIKUEUE_CLUSTER,
    MULTIKUEUE_CONFIG,
    Resource,
)

_AUTOMATION = "MultiKueueManagerQuotaAutomation"


class Setup:
    def __init__(
        self, world: World, backlog: Backlog, candidates: CandidateCache, reservations: Reservations
    ) -> None:
        self.arrivals = Arrivals(world, gave_up=self._look_afresh)
        self._world = world
        self._federation = world.federation
        self._backlog = backlog
        self._candidates = candidates
        self._reservations = reservations
        self._stale = world.graph.stale_statuses
        self._summed: set[str] = set()
        self._bad_settings: dict[str, Barred] = {}

    def apply(
        self, resource: Resource, key: Key, obj: Object | None, cluster_id: str | None
    ) -> bool:
        """Returns whether anything changed that bears on placement."""
        name, world = key[1], self._world
        if resource is MULTIKUEUE_CLUSTER:
            if obj:
                self._add_worker(name, cluster_id, obj)
            else:
                self._federation.remove(name)
            self.worker_changed(name)
        elif resource is FLEET:
            world.restored = bool(dig(obj, "spec", "restored"))
            world.paused = world.restored or bool(dig(obj, "spec", "paused"))
        elif resource in (ADMISSION_CHECK, MULTIKUEUE_CONFIG):
            self._apply_federation(resource, name, obj)
        elif resource not in CONFIGURATION or not world.graph.apply(
            resource, key, obj
        ) | self._apply_policy(resource, name, obj):
            return False
        self._look_afresh()
        return True

    def space_changed(self, *, is_out: bool) -> None:
        self._world.out_of_space = is_out
        self._look_afresh()

    def identify(self, name: str, cluster_id: str) -> None:
        known = self._federation.workers[name].cluster_id
        self._federation.identify(name, cluster_id, self._world.hub_id, self._world.config_maps)
        if known is None:
            self._world.emit(Identified(name, cluster_id))

    def worker_changed(self, name: str) -> None:
        """It came, went or was reconfigured."""
        self._stale[MULTIKUEUE_CLUSTER, ("", name)] = None
        for check in self._federation.checks:
            self._stale[ADMISSION_CHECK, ("", check)] = None
        self._federation.take_stock()
        self.arrivals.worker_changed(name)
        self._look_afresh(name)

    @property
    def has_stale_statuses(self) -> bool:
        return bool(self._stale)

    def take_stale_statuses(self) -> list[tuple[Resource, Key]]:
        return queue_status.take_changed(self._backlog)

    def spec_of(self, resource: Resource, obj: Object) -> Object | None:
        """A new spec, if the hub is to keep this one's quota and that is out of date."""
        queue = self._automated(resource, obj)
        if queue is None or queue.name in self._summed or not queue.quotas:
            return None
        self._summed.add(queue.name)
        spec = with_quotas(obj["spec"], queue, workers_sum(self._world, queue))
        return None if spec == obj["spec"] else spec

    def status_of(self, resource: Resource, obj: Object) -> Object:
        now, name = self._world.now(), key_of(obj)[1]
        if resource is MULTIKUEUE_CLUSTER:
            trouble = self._federation.workers[name].trouble
            fault = Barred("ClientConnectionFailed", trouble) if trouble else None
            fault = self._bad_settings.get(name, fault)
        elif resource is ADMISSION_CHECK:
            fault = self._why_inactive(name)
        else:
            status = queue_status.status_of(self._backlog, resource, obj, now)
            return self._with_automation(status, obj) if resource is CLUSTER_QUEUE else status
        reason, message = (fault.code, fault.message) if fault else ("Active", "Connected")
        active = condition("Active", fault is None, reason, message, now)
        active["observedGeneration"] = obj["metadata"]["generation"]
        return {"conditions": with_condition(conditions_of(obj), active)}

    def _add_worker(self, name: str, cluster_id: str | None, cluster: Object) -> None:
        """Stored settings that cannot be read must not stop the hub, where they are mended."""
        mode = mode_of(cluster)
        self._bad_settings.pop(name, None)
        try:
            settings = settings_of(cluster)
        except FieldError as error:
            self._bad_settings[name] = Barred("BadSettings", f"it gets no new jobs: {error}")
            mode, settings = Mode.CORDONED if mode is Mode.OPEN else mode, ClusterSettings()
        self._federation.add(name, cluster_id, mode, settings)
        if (active := find_condition(cluster, "Active")) and active.get("message") != CONNECTING:
            self._federation.workers[name].was_down = active["status"] != "True"

    def _look_afresh(self, worker: str | None = None) -> None:
        self._candidates.forget(worker)
        self._reservations.reconsider()
        self._backlog.wake_all()
        self._world.stir()
        self._summed.clear()
        if any(each.get("quotaManagement") for each in self._federation.configs.values()):
            for queue in self._world.graph.queues.values():
                if queue.checks:
                    self._stale[CLUSTER_QUEUE, ("", queue.name)] = None

    def _automated(self, resource: Resource, obj: Object) -> Queue | None:
        queue = self._world.graph.queues.get(key_of(obj)[1]) if resource is CLUSTER_QUEUE else None
        return queue if queue and is_automated(self._world, queue) else None

    def _with_automation(self, status: Object, obj: Object) -> Object:
        conditions = [each for each in status["conditions"] if each["type"] != _AUTOMATION]
        if self._automated(CLUSTER_QUEUE, obj):
            message = "its nominal quota is the sum of its workers'"
            new = condition(_AUTOMATION, True, "QuotaAutomated", message, self._world.now())
            conditions.append(find_condition(obj, _AUTOMATION) or new)
        return status | {"conditions": conditions}

    def _apply_policy(self, resource: Resource, name: str, obj: Object | None) -> bool:
        moving = self._world.moving_queues
        moves = annotations_of(obj or {}).get(labels.ON_CLUSTER_LOST) == "Move"
        if changed := resource is CLUSTER_QUEUE and moves != (name in moving):
            moving ^= {name}
        return changed

    def _apply_federation(self, resource: Resource, name: str, obj: Object | None) -> None:
        is_check = resource is ADMISSION_CHECK
        specs = self._federation.checks if is_check else self._federation.configs
        specs.pop(name, None)
        if obj:
            specs[name] = obj["spec"]
        for check in [name] if is_check else self._federation.checks:
            self._apply_check(check)
        self._stale.update(
            dict.fromkeys((CLUSTER_QUEUE, ("", q)) for q in self._world.graph.queues)
        )

    def _apply_check(self, name: str) -> None:
        """Workers' health is left out here, so that a job's reason names the workers themselves."""
        check: Object | None = None
        if spec := self._federation.checks.get(name):
            usable = not isinstance(self._federation.config_behind(name), Barred)
            active = condition("Active", usable, "", "", 0)
            check = {"spec": spec, "status": {"conditions": [active]}}
        self._world.graph.apply(ADMISSION_CHECK, ("", name), check)
        self._stale[ADMISSION_CHECK, ("", name)] = None

    def _why_inactive(self, check: str) -> Barred | None:
        config = self._federation.config_behind(check)
        if isinstance(config, Barred):
            return config
        workers = filter(None, map(self._federation.workers.get, config["clusters"]))
        if any(worker.live for worker in workers):
            return None
        return Barred("NoUsableClusters", f"none is connected of {', '.join(config['clusters'])}")
