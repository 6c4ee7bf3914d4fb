"""Which workers there are, whether each can be used, and which of them a queue may use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred
from multikueue.dispatch.policy import ClusterSettings, Mode
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.model import labels
from multikueue.model.errors import Problem
from multikueue.model.objects import Key, Object, dig
from multikueue.model.resources import MULTIKUEUE_CONFIG

CONNECTING = "the hub is connecting to it"


@dataclass(eq=False)
class Worker:
    name: str
    cluster_id: str | None = None
    mirror: Mirror | None = None
    trouble: str | None = CONNECTING
    """None once its mirror is complete."""
    silent_since: float | None = None
    """Set while it gives no answer at all, as opposed to a refusal."""
    was_down: bool = False
    """By its stored status, which before this term's first try is the last leader's word."""
    mode: Mode = Mode.OPEN
    settings: ClusterSettings = field(default_factory=ClusterSettings)

    @property
    def live(self) -> Mirror | None:
        return None if self.trouble else self.mirror

    @property
    def public_trouble(self) -> str | None:
        """For teams. A refusal may quote a credential plugin, or name another team's namespace."""
        if self.trouble in (None, CONNECTING) or self.silent_since is not None:
            return self.trouble
        return "the hub cannot use it; an admin's `multikueue top` says why"


class Federation:
    def __init__(self, preferred: Sequence[str]) -> None:
        self.workers: dict[str, Worker] = {}
        self.checks: dict[str, Object] = {}
        self.configs: dict[str, Object] = {}
        """The specs of AdmissionChecks and MultiKueueConfigs."""
        self.mirrors: list[Mirror] = []
        """Of the workers that are connected."""
        self.ailing: list[str] = []
        """The workers that are not connected, or not open."""
        self._preferred = {name: place for place, name in enumerate(preferred)}
        self._by_id: dict[str, Worker] = {}

    def add(self, name: str, cluster_id: str | None, mode: Mode, settings: ClusterSettings) -> None:
        worker = self.workers.setdefault(name, Worker(name, cluster_id))
        worker.mode, worker.settings = mode, settings
        if worker.mirror:
            worker.mirror.settings = settings
        if worker.cluster_id:
            self._by_id[worker.cluster_id] = worker

    def remove(self, name: str) -> None:
        self._by_id.pop(self.workers.pop(name).cluster_id or "", None)

    def identify(
        self, name: str, cluster_id: str, hub_id: str, config_maps: Mapping[Key, str]
    ) -> None:
        """Raises a Problem for a cluster that is not the one known by that name."""
        worker = self.workers[name]
        if (twin := self._by_id.get(cluster_id, worker)) is not worker:
            raise Problem(f"it is the same cluster as {twin.name}")
        if worker.cluster_id not in (None, cluster_id):
            raise Problem(
                "its kubeconfig now leads to a different cluster; to use that one, delete"
                f" MultiKueueCluster {name} and add it again"
            )
        worker.cluster_id, worker.silent_since = cluster_id, None
        worker.mirror = Mirror(name, cluster_id, hub_id, worker.settings, config_maps)
        self._by_id[cluster_id] = worker

    def take_stock(self) -> None:
        """After a worker has come or gone, or its health or mode has changed."""
        workers = self.workers.values()
        self.mirrors = [each.live for each in workers if each.live]
        self.ailing = [each.name for each in workers if each.trouble or each.mode is not Mode.OPEN]

    def with_id(self, cluster_id: str) -> Worker | None:
        return self._by_id.get(cluster_id)

    def mirror_of(self, cluster_id: str) -> Mirror | None:
        worker = self._by_id.get(cluster_id)
        return worker.live if worker else None

    def clusters_of(self, queue: Queue) -> dict[str, int]:
        """Each with its place in the order of preference. Unlisted ones share the last place."""
        if config := self.config_of(queue):
            return {name: place for place, name in enumerate(config["clusters"])}
        return {name: self.place_of(name) for name in self.workers}

    def place_of(self, name: str) -> int:
        return self._preferred.get(name, len(self._preferred))

    def may_use(self, queue: Queue, cluster: str) -> bool:
        config = self.config_of(queue)
        return cluster in (config["clusters"] if config else self.workers)

    def config_of(self, queue: Queue) -> Object | None:
        configs = (self.config_behind(check) for check in queue.checks)
        return next((config for config in configs if not isinstance(config, Barred)), None)

    def config_behind(self, check: str) -> Object | Barred:
        spec = self.checks.get(check, {})
        if spec.get("controllerName") != labels.MULTIKUEUE_CONTROLLER:
            ours = labels.MULTIKUEUE_CONTROLLER
            return Barred("UnknownController", f"the hub runs only {ours}; put others on workers")
        name = dig(spec, "parameters", "name")
        if dig(spec, "parameters", "kind") != MULTIKUEUE_CONFIG.kind:
            return Barred("BadConfig", "spec.parameters must name a MultiKueueConfig")
        return self.configs.get(name) or Barred("BadConfig", f"MultiKueueConfig {name} is missing")
