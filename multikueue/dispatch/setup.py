"""The hub's configuration objects: taking them in, and the status that each should show."""

from multikueue.admission import status as queue_status
from multikueue.admission.backlog import Backlog
from multikueue.admission.graph import CONFIGURATION
from multikueue.admission.reasons import Barred
from multikueue.dispatch.actions import Identified
from multikueue.dispatch.world import World
from multikueue.model.conditions import condition, conditions_of, with_condition
from multikueue.model.objects import Key, Object, key_of
from multikueue.model.resources import (
    ADMISSION_CHECK,
    MULTIKUEUE_CLUSTER,
    MULTIKUEUE_CONFIG,
    Resource,
)


class Setup:
    def __init__(self, world: World, backlog: Backlog) -> None:
        self._world = world
        self._federation = world.federation
        self._backlog = backlog
        self._stale = world.graph.stale_statuses

    def apply(
        self, resource: Resource, key: Key, obj: Object | None, cluster_id: str | None
    ) -> bool:
        """Returns whether anything changed that bears on placement."""
        name = key[1]
        if resource is MULTIKUEUE_CLUSTER:
            if obj:
                self._federation.add(name, cluster_id)
            else:
                self._federation.remove(name)
            self.worker_changed(name)
        elif resource in (ADMISSION_CHECK, MULTIKUEUE_CONFIG):
            is_check = resource is ADMISSION_CHECK
            specs = self._federation.checks if is_check else self._federation.configs
            specs.pop(name, None)
            if obj:
                specs[name] = obj["spec"]
            for check in [name] if is_check else self._federation.checks:
                self._apply_check(check)
        elif resource not in CONFIGURATION or not self._world.graph.apply(resource, key, obj):
            return False
        for worker in self._federation.workers.values():
            if worker.mirror:
                worker.mirror.never.clear()
        self._backlog.wake_all()
        return True

    def identify(self, name: str, cluster_id: str) -> None:
        known = self._federation.workers[name].cluster_id
        self._federation.identify(name, cluster_id)
        if known is None:
            self._world.emit(Identified(name, cluster_id))

    def worker_changed(self, name: str) -> None:
        """It came, went or was reconfigured."""
        worker = self._federation.workers.get(name)
        if worker and worker.mirror:
            worker.mirror.never.clear()
        self._stale[MULTIKUEUE_CLUSTER, ("", name)] = None
        for check in self._federation.checks:
            self._stale[ADMISSION_CHECK, ("", check)] = None
        self._backlog.wake_all()

    @property
    def has_stale_statuses(self) -> bool:
        return bool(self._stale)

    def take_stale_statuses(self) -> list[tuple[Resource, Key]]:
        return queue_status.take_changed(self._backlog)

    def status_of(self, resource: Resource, obj: Object) -> Object:
        now, name = self._world.now(), key_of(obj)[1]
        if resource is MULTIKUEUE_CLUSTER:
            trouble = self._federation.workers[name].trouble
            fault = Barred("ClientConnectionFailed", trouble) if trouble else None
        elif resource is ADMISSION_CHECK:
            fault = self._why_inactive(name)
        else:
            return queue_status.status_of(self._backlog, resource, obj, now)
        reason, message = (fault.code, fault.message) if fault else ("Active", "Connected")
        active = condition("Active", fault is None, reason, message, now)
        active["observedGeneration"] = obj["metadata"]["generation"]
        return {"conditions": with_condition(conditions_of(obj), active)}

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
