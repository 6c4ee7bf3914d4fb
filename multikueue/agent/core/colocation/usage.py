"""What services use of each node, from one sample of `metrics.k8s.io`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from multikueue.agent.core.residents import Resident
from multikueue.model.errors import FieldError
from multikueue.model.objects import Key, Object, key_of, parse_time
from multikueue.model.pods.lent_resources import LENT
from multikueue.model.quantity import round_up, to_non_negative_nanos

_UNREADABLE = (FieldError, LookupError, TypeError, ValueError, AttributeError)


class Reading(NamedTuple):
    node: str
    taken_at: float
    used: dict[str, int]
    """By all that is not a borrower, the system included."""


def readings(
    node_metrics: Iterable[Object],
    pod_metrics: Iterable[Object],
    pods: Mapping[Key, Resident],
    borrowers: Mapping[Key, Resident],
) -> Iterator[Reading]:
    """`borrowers` includes those that have just ended. What cannot be read counts as not measured.

    A node's figure covers pods that are too new or too old to have one of their own. Such a
    borrower is taken to use its request, or each would look like a surge. That never hides a real
    surge, since a reading is at least the sum of the services' own figures.
    """
    measured: dict[Key, Counter[str]] = {}
    for each in pod_metrics:
        with suppress(*_UNREADABLE):
            measured[key_of(each)] = sum((_used(c) for c in each["containers"]), Counter())
    services, borrowed = (
        defaultdict[str, Counter[str]](Counter),
        defaultdict[str, Counter[str]](Counter),
    )
    for key in measured.keys() & pods.keys() - borrowers.keys():
        services[pods[key].node].update(measured[key])
    for key, pod in borrowers.items():
        requested = {resource: amount for (_, resource), amount in pod.loan.items()}
        borrowed[pod.node].update(measured.get(key, requested))
    for each in node_metrics:
        with suppress(*_UNREADABLE):
            node, whole = key_of(each)[1], _used(each)
            used = {r: max(whole[r] - borrowed[node][r], services[node][r]) for r in LENT}
            yield Reading(node, parse_time(each["timestamp"]), used)


def _used(measure: Object) -> Counter[str]:
    usage = measure["usage"]
    return Counter({r: round_up(r, to_non_negative_nanos(usage[r], r)) for r in LENT})
