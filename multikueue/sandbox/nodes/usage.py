"""What a simulated pod uses, read from its annotations."""

import math

from multikueue.agent.core.pods.census import requests_of
from multikueue.agent.core.residents import loan_in
from multikueue.model.objects import Object, annotations_of
from multikueue.model.pods.lent_resources import LENT
from multikueue.sandbox.nodes.script import annotated, seconds_in

PERCENT = {resource: f"multikueue.dev/simulated-{resource}-percent" for resource in LENT}
DAY_SECONDS = "multikueue.dev/simulated-day-seconds"

_NUMBER = r"[0-9]{1,4}(?:\.[0-9]+)?"


def usage_of(pod: Object, now: float) -> dict[str, int]:
    """A share of its request. A range swings as a sine, and is lowest at each day's start."""
    notes, requests = annotations_of(pod), dict(requests_of(pod["spec"]))
    requests |= {resource: amount for (_, resource), amount in loan_in(requests).items()}
    day = seconds_in(notes, DAY_SECONDS, 24 * 3600) or math.inf
    daylight = (1 - math.cos(2 * math.pi * now / day)) / 2
    usage = {}
    for resource, name in PERCENT.items():
        text = annotated(notes, name, f"{_NUMBER}(-{_NUMBER})?", "such as 30 or 10-40") or "100"
        night, _, noon = text.partition("-")
        percent = float(night) + (float(noon or night) - float(night)) * daylight
        usage[resource] = int(requests.get(resource, 0) * percent / 100)
    return usage
