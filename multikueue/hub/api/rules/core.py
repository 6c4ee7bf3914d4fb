"""Namespaces, Secrets, ConfigMaps and PriorityClasses. No message quotes a Secret's values."""

import base64
import re

from multikueue.hub.api.rules.submitters import SYSTEM_CLASSES, max_priority
from multikueue.model.errors import FieldError
from multikueue.model.labels import NAMESPACE_NAME
from multikueue.model.objects import Object

_DATA_KEY = re.compile(r"(?!\.\.|\.\Z)[-._a-zA-Z0-9]{1,253}")
_HIGHEST_PRIORITY = 10**9
_PREEMPTION_POLICIES = ("PreemptLowerPriority", "Never")


def settle_namespace(namespace: Object, old: Object | None) -> None:
    max_priority(namespace)
    metadata = namespace["metadata"]
    metadata.setdefault("labels", {})[NAMESPACE_NAME] = metadata["name"]
    namespace |= {"spec": {}, "status": {"phase": "Active"}}


def settle_secret(secret: Object, old: Object | None) -> None:
    for key, text in secret.pop("stringData", {}).items():
        secret.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()
    secret["type"] = secret.get("type") or "Opaque"
    _check_keys(secret, "data")
    _check_base64(secret, "data")
    _check_frozen(secret, old, ("type",))
    if old and old.get("immutable"):
        _check_frozen(secret, old, ("immutable", "data"))


def settle_config_map(config: Object, old: Object | None) -> None:
    _check_keys(config, "data")
    _check_keys(config, "binaryData")
    _check_base64(config, "binaryData")
    if twice := config.get("data", {}).keys() & config.get("binaryData", {}).keys():
        raise FieldError(f"binaryData[{min(twice)}]", "is also a key of data")
    if old and old.get("immutable"):
        _check_frozen(config, old, ("immutable", "data", "binaryData"))


def settle_priority_class(priority: Object, old: Object | None) -> None:
    value = priority.setdefault("value", 0)
    is_system = SYSTEM_CLASSES.get(priority["metadata"]["name"]) == value
    if is_system and priority.get("globalDefault"):
        raise FieldError("globalDefault", "must be false for a cluster's own class")
    if value > _HIGHEST_PRIORITY and not is_system:
        raise FieldError("value", f"must be at most {_HIGHEST_PRIORITY}")
    if priority.setdefault("preemptionPolicy", _PREEMPTION_POLICIES[0]) not in _PREEMPTION_POLICIES:
        raise FieldError("preemptionPolicy", f"must be {' or '.join(_PREEMPTION_POLICIES)}")
    _check_frozen(priority, old, ("value", "preemptionPolicy"))


def _check_keys(obj: Object, field: str) -> None:
    for key in obj.get(field, ()):
        if not _DATA_KEY.fullmatch(key):
            raise FieldError(
                field, "a key must be a file name of letters, digits, '-', '_' and '.'"
            )


def _check_base64(obj: Object, field: str) -> None:
    for key, text in obj.get(field, {}).items():
        obj[field][key] = unwrapped = text.replace("\n", "").replace("\r", "")
        try:
            base64.b64decode(unwrapped, validate=True)
        except ValueError:
            raise FieldError(f"{field}[{key}]", "is not base64") from None


def _check_frozen(new: Object, old: Object | None, fields: tuple[str, ...]) -> None:
    for field in fields:
        if old is not None and (new.get(field) or None) != (old.get(field) or None):
            raise FieldError(field, "is immutable: delete the object and create it again")
