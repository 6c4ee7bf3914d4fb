"""Which of the hub's jobs differ only in size, so that the least of them speaks for the rest."""

from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.queueing.families import Families
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.policy import Policy
from multikueue.model.hardware.accelerators import is_accelerator


class JobFamilies(Families):
    """A shorter limit on its run never keeps a job from a place either."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def sizes(self, shape: Shape) -> list[int]:
        return [*super().sizes(shape), int(constraints_of(shape).run_limit or 0)]

    def resized(self, shape: Shape, sizes: Iterator[int]) -> Shape:
        shape = super().resized(shape, sizes)
        return replace(shape, extra=replace(constraints_of(shape), run_limit=next(sizes) or None))

    def of(self, shape: Shape) -> Hashable:
        if self._policy.make_way_for is None:
            return super().of(shape)
        # Then one with more accelerators may go where one with fewer cannot.
        requests = ((p.count, name, x) for p in shape.pod_sets for name, x in p.requests)
        return super().of(shape), *(each for each in requests if is_accelerator(each[1]))
