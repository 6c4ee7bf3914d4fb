"""The AdmissionChecks that name the provisioning controller: their configs and their status."""

from collections.abc import Mapping

from multikueue.agent.core import requests
from multikueue.agent.core.cache import Cache
from multikueue.agent.core.requests import Request
from multikueue.model.conditions import condition, conditions_of, with_condition
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.kueue.provisioning import CONTROLLER, ConfigSpec
from multikueue.model.objects import Key, dig
from multikueue.model.resources import ADMISSION_CHECK, PROVISIONING_CONFIG, Resource


class CheckKeeper:
    def __init__(self, caches: Mapping[Resource, Cache]) -> None:
        self._checks = caches[ADMISSION_CHECK].objects
        self._configs = caches[PROVISIONING_CONFIG].objects
        self.is_synced = False
        """Whether all that exists of the provisioning resources is known."""
        self.obstacle: str | None = None
        """Why they cannot be watched, if that has been found."""

    @property
    def keys(self) -> list[Key]:
        return [key for key in self._checks if self.is_ours(key[1])]

    def is_ours(self, name: str) -> bool:
        return bool(dig(self._checks.get(("", name)), "spec", "controllerName") == CONTROLLER)

    def config_of(self, name: str) -> ConfigSpec | None:
        found = self._resolve(name)
        return found if isinstance(found, ConfigSpec) else None

    def why_inactive(self, name: str) -> str | None:
        found = self._resolve(name)
        return found if isinstance(found, str) else None

    def next_request(self, key: Key, now: float) -> Request | None:
        if not self.is_ours(key[1]) or not (self.is_synced or self.obstacle):
            return None
        if self.obstacle:
            active = condition("Active", False, "NoAutoscaler", self.obstacle, now)
        elif fault := self.why_inactive(key[1]):
            active = condition("Active", False, "BadParametersRef", fault, now)
        else:
            active = condition("Active", True, "Active", "It can request capacity", now)
        check = self._checks[key]
        conditions = with_condition(conditions_of(check), active)
        if conditions == conditions_of(check):
            return None
        return requests.put_status(ADMISSION_CHECK, check, {"conditions": conditions})

    def _resolve(self, name: str) -> ConfigSpec | str:
        group, kind = PROVISIONING_CONFIG.group, PROVISIONING_CONFIG.kind
        reference = self._checks["", name]["spec"].get("parameters") or {}
        if (reference.get("apiGroup"), reference.get("kind")) != (group, kind):
            return f"spec.parameters must name a {kind} of apiGroup {group}"
        if (config := self._configs.get(("", reference["name"]))) is None:
            return f"{kind} {reference['name']} does not exist"
        try:
            return decode(config.get("spec", {}), ConfigSpec, "spec")
        except FieldError as error:  # Kueue's own CRD lets more through
            return f"{kind} {reference['name']} cannot be read ({error})"
