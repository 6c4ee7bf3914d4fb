"""A preemptor that is short of two things, of which its victims would make up only one."""

import pytest

from multikueue.model.pods.pod_sets import PodSet
from tests.admission.builders import group, queue
from tests.admission.test_keepers import world_with_lacks

pytestmark = pytest.mark.parametrize("strict", [False, True], ids=["best effort", "strict"])


def pod(**requests):
    return PodSet("main", 1, tuple(requests.items()))


def test_it_preempts_once_its_cohort_has_the_rest_of_its_own_limit(strict):
    own = queue("own", [group(a100=(3, 0))], "all", strict=strict, within="LowerPriority")
    world = world_with_lacks(own, queue("other", 1, "all"))
    for key, name, gpus in (("low", "own", 1), ("borrower", "other", 2), ("stays", "other", 1)):
        world.run(key, name, gpus)
    world.submit("high", "own", 3, priority=1)
    assert world.evicted() == {}
    world.finish("borrower")
    assert world.evicted() == {"low": "InClusterQueue"}


def test_it_preempts_once_the_other_resource_is_freed(strict):
    def quota(amount):
        return [group(("gpu", "cpu"), a100=amount)]

    own = queue("own", quota(4), "all", strict=strict, within="LowerPriority")
    world = world_with_lacks(own, queue("other", quota(0), "all"))
    world.run("low", "own", pod(gpu=4))
    world.run("borrower", "other", pod(cpu=3000))
    world.submit("high", "own", pod(cpu=2000, gpu=4), priority=1)
    assert world.evicted() == {}
    world.finish("borrower")
    assert world.evicted() == {"low": "InClusterQueue"}
