"""In nested cohorts, what a cohort covers from its own quota goes before what it must borrow."""

from multikueue.admission.reasons import Yielded
from tests.admission.builders import cohort, queue
from tests.admission.test_keepers import world_with_lacks


def test_freed_room_goes_to_one_that_its_cohort_covers_before_an_older_sibling():
    cohorts = cohort("all"), cohort("left", 2, "all"), cohort("right", 3, "all")
    queues = queue("a", 0, "left"), queue("b", 0, "left"), queue("c", 0, "right")
    world = world_with_lacks(*cohorts, *queues)
    world.run("stays", "c", 2)
    world.run("ends", "c", 3)
    world.submit("older", "a", 3)
    world.submit("covered", "b", 2)
    assert world.admitted() == []
    world.finish("ends")
    assert world.admitted() == ["covered"]


def test_a_release_tries_a_few_of_a_hundred_strict_heads_in_ten_cohorts():
    names = [f"q{number}" for number in range(100)]
    cohorts = [cohort(f"c{number}", 4 if number == 7 else 0, "all") for number in range(10)]
    queues = [queue(x, 0, f"c{number % 10}", strict=True) for number, x in enumerate(names)]
    world = world_with_lacks(cohort("all"), *cohorts, *queues, queue("b", 0, "all"))
    for key in range(4):
        world.run(key, "b", 1)
    for number, name in enumerate(names):
        world.submit(name, name, 4 if number % 10 == 7 else 1)
        assert world.admitted() == []
    before = world.scheduler.tries
    for key in range(3):
        world.finish(key)
        assert world.admitted() == []
    assert world.backlog.why_waiting("q0") == (Yielded(),)
    world.finish(3)
    assert world.admitted() == ["q7"]
    assert world.scheduler.tries - before <= 8
