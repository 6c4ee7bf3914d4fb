"""Shapes that differ only a little in size, as the jobs of a sweep may.

If the least of a family cannot go, none of it can. So one try speaks for a million shapes.
"""

from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from multikueue.admission.assignment import Shape


class Families:
    """Extend it where `Shape.extra` has sizes too."""

    def sizes(self, shape: Shape) -> list[int]:
        """Less of any one never makes a workload harder to admit."""
        return [
            size
            for pod_set in shape.pod_sets
            for size in (pod_set.count, pod_set.min_count or 0, *(x for _, x in pod_set.requests))
        ]

    def resized(self, shape: Shape, sizes: Iterator[int]) -> Shape:
        pod_sets = (
            replace(
                pod_set,
                count=next(sizes),
                min_count=next(sizes) or None,
                requests=tuple((name, next(sizes)) for name, _ in pod_set.requests),
            )
            for pod_set in shape.pod_sets
        )
        return replace(shape, pod_sets=tuple(pod_sets))

    def of(self, shape: Shape) -> Hashable:
        """Equal for shapes of any priority whose sizes lie between the same powers of two."""
        magnitudes = (size.bit_length() for size in self.sizes(shape))
        return replace(self.resized(shape, magnitudes), priority=0)
