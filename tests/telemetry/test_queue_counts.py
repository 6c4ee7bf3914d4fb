from multikueue.admission.quota.graph import QuotaGraph
from multikueue.model.resources import CLUSTER_QUEUE
from multikueue.telemetry.queue_counts import QueueCounts, Route


def test_a_queue_that_was_deleted_and_made_again_is_counted_afresh():
    counts, route = QueueCounts(), Route("vision", ("vision", "default"), "")

    def finished(graph):
        samples = (sample for family in counts.collect(graph) for sample in family.samples)
        return [each.value for each in samples if each.name == "kueue_finished_workloads_total"]

    with_queue = QuotaGraph()
    with_queue.apply(CLUSTER_QUEUE, ("", "vision"), CLUSTER_QUEUE.manifest("vision", spec={}))
    counts.finished(route)
    counts.finished(route)
    assert finished(with_queue) == [2]
    counts.finished(route)
    assert finished(QuotaGraph()) == []
    counts.finished(route)
    assert finished(with_queue) == [1]
