"""The assignments of global flavors that a job could have."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from multikueue.admission.assignment import Assignment
from multikueue.admission.fitting.needs import Veto
from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.quota.queues import Flavor, Queue
from multikueue.model.pods.pod_sets import PodSet

_MOST_OPTIONS = 64

_RuledOut = frozenset[tuple[str, str]]


def options_of(
    queue: Queue, nominate: Callable[[Veto], Nomination], failures: list[Assignment]
) -> Iterator[Assignment]:
    """The queue's own choice first, and then those that avoid its flavors.

    Each try that found nothing is added to `failures`.
    """
    pending: deque[_RuledOut] = deque([frozenset()])
    seen = set(pending)
    while pending:
        ruled_out = pending.popleft()
        found = nominate(partial(_veto, ruled_out))
        if not found.succeeds:
            failures.append(found.assignment)
            continue
        yield found.assignment
        for pod_set in found.assignment.pod_sets:
            for resource, flavor in pod_set.flavors.items():
                fewer = ruled_out | {(pod_set.name, flavor)}
                has_other = any((pod_set.name, f) not in fewer for f in queue.flavors_for[resource])
                if has_other and fewer not in seen and len(seen) < _MOST_OPTIONS:
                    seen.add(fewer)
                    pending.append(fewer)


def _veto(
    ruled_out: _RuledOut, pod_set: PodSet, _: Mapping[str, int], flavor: Flavor
) -> str | None:
    return "it was tried" if (pod_set.name, flavor.name) in ruled_out else None
