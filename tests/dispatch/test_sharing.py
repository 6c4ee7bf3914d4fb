"""A waiting job is small because it shares what it has alike with others."""

from itertools import pairwise

from multikueue.dispatch.jobs.ask import read_ask
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from tests.dispatch.instant_fleet import gpu_job


def ask_for(**more):
    job = gpu_job("train", **more)
    job["metadata"]["namespace"] = "vision"
    return read_ask(BATCH_JOB, job)


def test_jobs_that_differ_in_one_amount_share_all_else():
    pod = {"nodeSelector": {"disk": "ssd"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}
    asks = [ask_for(memory=memory, pod=pod) for memory in (2, 3, 4)]
    # What is remembered is now and then forgotten, which may part one pair of neighbours.
    assert any(
        one.constraints is other.constraints
        and one.local_queue is other.local_queue
        and one.pod_sets[0].tolerations is other.pod_sets[0].tolerations
        and one.pod_sets[0].requests[1] is other.pod_sets[0].requests[1]
        for one, other in pairwise(asks)
    )


def test_nothing_large_is_kept_beyond_its_job():
    pod = {"tolerations": [{"key": f"key-{n}", "operator": "Exists"} for n in range(200)]}
    one, other = ask_for(pod=pod), ask_for(pod=pod)
    assert one == other
    assert one.pod_sets[0].tolerations is not other.pod_sets[0].tolerations
