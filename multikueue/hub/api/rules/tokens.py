"""A Token: what it grants, and until when."""

import math
import time

from multikueue.model.access.tokens import ADMIN_TOKEN, TokenSpec
from multikueue.model.decoding import decode
from multikueue.model.durations import format_duration
from multikueue.model.errors import FieldError
from multikueue.model.objects import Object, format_time

_FIELDS = ("apiVersion", "kind", "metadata", "spec")


def settle_token(token: Object) -> None:
    if token["metadata"]["name"] == ADMIN_TOKEN:
        raise FieldError("metadata.name", "is that of the token in the hub's admin.kubeconfig")
    if unknown := token.keys() - _FIELDS:
        raise FieldError(min(unknown), "unknown field; a Token has only a spec")
    spec = decode(token.get("spec", {}), TokenSpec, "spec")
    token["spec"] = {
        "role": spec.role.value,
        "namespaces": list(spec.roles),
        "lifetime": format_duration(spec.lifetime),
    }
    token["status"] = {"expiresAt": format_time(math.ceil(time.time() + spec.lifetime))}
