import pytest

from multikueue.admission.assignment import Fit
from multikueue.admission.fitting.feasibility import why_never
from multikueue.admission.fitting.flavors import assign_flavors
from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.reasons import describe
from multikueue.model.pods.pod_sets import PodSet
from multikueue.model.selectors import Toleration, parse_selector
from tests.admission.builders import World, cohort, flavor, group, pods, queue, shape

SPOT = {"key": "spot", "effect": "NoSchedule"}


def assign(world, *pod_sets, priority=0, **options):
    return assign_flavors(world.graph, shape("a", *pod_sets, priority=priority), **options)


def flavors(assignment):
    return [each.flavors["gpu"] for each in assignment.pod_sets]


def two_flavors(*more, **options):
    return World(queue("a", [group(a100=4, h100=4)], **options), *more)


def test_pod_sets_take_the_first_flavor_that_still_has_room():
    assignment = assign(two_flavors(), pods(1, 3, "x"), pods(2, name="y"), pods(1, name="z"))
    assert flavors(assignment) == ["a100", "h100", "a100"]
    assert assignment.usage == {("a100", "gpu"): 4, ("h100", "gpu"): 2}


def test_pod_sets_of_one_group_share_a_flavor():
    world = two_flavors()
    world.run("running", "a", 2)
    both = pods(1, name="leader", group="g"), pods(2, name="workers", group="g")
    assert flavors(assign(world, *both)) == ["h100", "h100"]


@pytest.mark.parametrize(
    ("a100", "pod_set", "chosen"),
    [
        ({"nodeTaints": [SPOT]}, pods(), "h100"),
        ({"nodeTaints": [SPOT]}, pods(tolerations=(Toleration("spot"),)), "a100"),
        ({"nodeTaints": [SPOT], "tolerations": [SPOT]}, pods(), "a100"),
        ({"nodeLabels": {"gpu": "a100"}}, pods(node_selector=parse_selector("gpu=h100")), "h100"),
    ],
)
def test_taints_and_selectors_rule_flavors_out(a100, pod_set, chosen):
    assert flavors(assign(two_flavors(flavor("a100", **a100)), pod_set)) == [chosen]


def test_a_veto_rules_a_flavor_out_but_does_not_make_it_never():
    def veto(pod_set, amounts, candidate):
        return f"no cluster has {amounts['gpu']} {candidate.name}"

    world = two_flavors()
    assignment = assign(world, 2, veto=veto)
    assert (assignment.fit, assignment.never) == (Fit.IMPOSSIBLE, False)
    assert str(assignment.reasons[1]) == "flavor h100: no cluster has 2 h100"
    assert why_never(world.graph, shape("a", 2), veto=veto) == assignment.reasons


@pytest.mark.parametrize(
    ("gpus", "never", "message"),
    [
        (7, False, "flavor a100: needs 7 gpu, and the borrowing limit of Cohort lab leaves 5 free"),
        (
            9,
            True,
            "flavor a100: needs 9 gpu, and the borrowing limit of Cohort lab allows at most 8",
        ),
    ],
)
def test_a_shortage_names_the_limit_that_binds(gpus, never, message):
    world = World(cohort("org", 100), cohort("lab", (0, 4), "org"), queue("a", (4, 50), "lab"))
    world.run("running", "a", 3)
    assignment = assign(world, gpus)
    assert (assignment.never, describe(assignment.reasons)) == (never, message)


@pytest.mark.parametrize(
    ("pod_sets", "words"),
    [
        ([PodSet("main", 1, (("tpu", 1),))], "ClusterQueue a has no quota for tpu"),
        ([pods(unschedulable="above its limit")], "above its limit"),
        ([pods(1, name="x"), pods(9, name="y")], "for pod set y: needs 9 gpu"),
        ([pods(3, name=name) for name in "xyz"], "allows at most 4"),
    ],
)
def test_what_could_never_fit_is_told_so_even_while_the_queue_is_full(pod_sets, words):
    world = two_flavors()
    world.run("first", "a", 4)
    world.run("second", "a", 4)
    assignment = assign(world, *pod_sets)
    assert assignment.never
    assert words in describe(assignment.reasons)


def test_later_flavors_are_tried_when_the_first_leaves_no_room_for_another_pod_set():
    world = two_flavors(flavor("h100", nodeLabels={"gpu": "h100"}))
    picky = pods(4, name="picky", node_selector=parse_selector("gpu=a100"))
    assert not assign(world, pods(4), picky).never
    assert flavors(nominate(world.graph, shape("a", pods(4), picky)).assignment) == ["h100", "a100"]


def test_partial_admission_takes_as_many_pods_as_fit():
    graph = World(queue("a", 7)).graph
    assert nominate(graph, shape("a", pods(2, 9, min_count=2))).assignment.pod_sets[0].count == 3
    assert nominate(graph, shape("a", pods(2, 9, min_count=4))).assignment.never


def test_a_queue_that_covers_pods_charges_one_for_each():
    world = World(queue("a", [group(("gpu", "pods"), a100=8)]))
    assert assign(world, pods(2, 3)).pod_sets[0].usage == {"gpu": 6, "pods": 3}


def test_without_preemption_no_flavor_is_chosen_for_its_victims():
    world = two_flavors(within="LowerPriority")
    world.run("high", "a", 4, priority=9)
    world.run("low", "a", 4)
    assert flavors(assign(world, 4, priority=5)) == ["h100"]
    assert flavors(assign(world, 4, priority=5, preempt=False)) == ["a100"]
    assert not nominate(world.graph, shape("a", 4, priority=5), preempt=False).succeeds
