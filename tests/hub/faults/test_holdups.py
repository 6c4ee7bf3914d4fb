"""What is made of pods whose containers differ, which the simulated kubelet cannot play."""

import pytest

from multikueue.dispatch.remote.pods import holdup_of

RUNNING = {"running": {}}


def waiting(reason):
    return {"waiting": {"reason": reason}}


def pending(*, init=(), main):
    states = {"initContainerStatuses": init, "containerStatuses": main}
    status = {field: [{"state": state} for state in each] for field, each in states.items()}
    return {"metadata": {}, "status": status | {"phase": "Pending"}}


@pytest.mark.parametrize(
    "pod",
    [
        pending(init=[RUNNING], main=[waiting("ErrImagePull")]),
        pending(main=[RUNNING, waiting("ImagePullBackOff")]),
    ],
)
def test_a_container_that_runs_does_not_hide_one_that_cannot_start(pod):
    holdup = holdup_of([pod], [])
    assert (holdup.reason, holdup.is_error, holdup.any_started) == ("ImagePullBackOff", True, False)


def test_a_long_init_container_is_work_but_its_pod_may_yet_fail_to_start():
    holdup = holdup_of([pending(init=[RUNNING], main=[waiting("PodInitializing")])], [])
    assert (holdup.reason, holdup.is_error, holdup.any_started) == ("PodInitializing", False, True)
