"""The `continue` token of a paged answer: where its next page starts, in a form that is opaque."""

import base64
from typing import Any

import msgspec

from multikueue.hub.api.serving import statuses


def token_for(place: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(place)).decode()


def place_in(token: str, form: Any) -> Any:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(token), type=form)
    except ValueError:
        raise statuses.bad_request("the continue token is not one that the hub gave") from None
