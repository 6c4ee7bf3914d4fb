"""Field types that several of Kueue's kinds share."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from multikueue.model.names import DNS_LABEL, DNS_SUBDOMAIN

Name = Annotated[str, Meta(max_length=253, pattern=f"^{DNS_SUBDOMAIN}$")]
ShortName = Annotated[str, Meta(max_length=63, pattern=f"^{DNS_LABEL}$")]
CheckName = Annotated[str, Meta(min_length=1, max_length=316)]
LabelKey = Annotated[
    str,
    Meta(max_length=316, pattern=f"^({DNS_SUBDOMAIN}/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$"),
]
Text63 = Annotated[str, Meta(max_length=63)]
Text256 = Annotated[str, Meta(max_length=256)]
Text317 = Annotated[str, Meta(max_length=317)]
Message = Annotated[str, Meta(max_length=32768)]
Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]

Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Positive = Annotated[int, Meta(ge=1, le=2**31 - 1)]

Quantity = Annotated[
    int | float | str, Meta(extra_json_schema={"x-kubernetes-int-or-string": True})
]
Opaque = Annotated[
    dict[str, Any], Meta(extra_json_schema={"x-kubernetes-preserve-unknown-fields": True})
]

WHOLE = Meta(extra_json_schema={"x-kubernetes-map-type": "atomic"})
"""Server-side apply replaces such a map, and could otherwise not make it empty."""


def keyed_by(*keys: str, most: int, least: int | None = None) -> Meta:
    """Marks a list whose items are told apart by these fields."""
    marks = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}
    return Meta(min_length=least, max_length=most, extra_json_schema=marks)


class Fields(msgspec.Struct, rename="camel", omit_defaults=True):
    """Spelled in camel case on the wire."""


class Kind(Fields, kw_only=True):
    api_version: str | None = None
    kind: str | None = None
    metadata: dict[str, Any] = {}


class Condition(Fields):
    type: Annotated[str, Meta(max_length=316)]
    status: Literal["True", "False", "Unknown"]
    reason: Annotated[str, Meta(min_length=1, max_length=1024)]
    message: Message
    last_transition_time: Time
    observed_generation: Annotated[int, Meta(ge=0)] | None = None


Conditions = Annotated[list[Condition], keyed_by("type", most=16)]
