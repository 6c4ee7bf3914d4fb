"""What the hub adds to an object that it makes itself."""

import time
import uuid

from multikueue.model.objects import Object, format_time


def as_created(obj: Object) -> Object:
    made = {"uid": str(uuid.uuid4()), "creationTimestamp": format_time(time.time())}
    return obj | {"metadata": obj["metadata"] | made | {"generation": 1}}
