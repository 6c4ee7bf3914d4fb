"""Resources that are watched only once some part of the agent needs them."""

from collections.abc import Callable
from dataclasses import dataclass

from multikueue.model.resources import Resource


@dataclass(frozen=True, eq=False)
class Interest:
    """Several may name the same resource, which is then watched once."""

    resources: tuple[Resource, ...]
    is_needed: Callable[[], bool]
    """Asked after each change of configuration, until it first holds."""
    found: Callable[[str | None], None]
    """Told that all that exists of them has been observed, or else why that cannot be yet."""
    holds_up: bool = False
    """Whether nothing may be decided from when it is needed until `found` is first told."""


class Interests:
    def __init__(self, *interests: Interest) -> None:
        self._dormant = list(interests)
        self._new: list[Interest] = []
        self.awaited: set[Interest] = set()

    def review(self) -> None:
        for interest in [each for each in self._dormant if each.is_needed()]:
            self._dormant.remove(interest)
            self._new.append(interest)
            if interest.holds_up:
                self.awaited.add(interest)

    def take_new(self) -> list[Interest]:
        """Watch the resources of each, and then call `report`."""
        new, self._new = self._new, []
        return new

    def report(self, interest: Interest, obstacle: str | None) -> None:
        self.awaited.discard(interest)
        interest.found(obstacle)
