"""Which of the fleet's ClusterQueues a team may hear of."""

from multikueue.admission.quota.graph import QuotaGraph
from multikueue.hub.auth.users import User


def visible_queues(graph: QuotaGraph, user: User) -> frozenset[str] | None:
    """Those that its LocalQueues point to. None stands for all."""
    if user.sees_all:
        return None
    local = graph.catalog.local_queues.items()
    return frozenset(queue.cluster_queue for (namespace, _), queue in local if user.sees(namespace))
