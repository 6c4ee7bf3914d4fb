"""The kinds of job that one worker can run, and the runtimes that it has for them."""

from collections.abc import Mapping

from multikueue.dispatch.jobs.ask import Constraints
from multikueue.model.kinds.kind import Blueprints
from multikueue.model.objects import Key, Object
from multikueue.model.resources import Resource


class KindSupport:
    def __init__(self) -> None:
        self.obstacles: Mapping[Resource, str] = {}
        self.outlines: dict[tuple[Resource, Key], str] = {}

    def apply(self, rules: Blueprints, resource: Resource, key: Key, obj: Object | None) -> bool:
        """Returns whether its outline has changed."""
        old = self.outlines.pop((resource, key), None)
        if obj:
            self.outlines[resource, key] = rules.outline(obj)
        return old != self.outlines.get((resource, key))

    def why_not(self, constraints: Constraints) -> str | None:
        if constraints.resource in self.obstacles or constraints.blueprint is None:
            return self.obstacles.get(constraints.resource)
        resource, key, wanted = constraints.blueprint
        if (outline := self.outlines.get((resource, key))) is None:
            return self.obstacles.get(resource, f"it has no {resource.kind} named {key[1]}")
        if outline != wanted:
            since = "than the one for which the job was queued"
            return f"its {resource.kind} {key[1]} gives other pods {since}"
        return None
