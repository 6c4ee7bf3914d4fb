import random

from benchmarks.levels import level_of


def test_the_soak_tells_a_slow_leak_from_warming_up_and_from_faults():
    dice = random.Random(1)
    level = [min(step, 80) + dice.choice([0, 0, 0, 1, 50]) for step in range(240)]
    assert level_of(level, allowed=3).holds
    assert not level_of([each + step / 10 for step, each in enumerate(level)], allowed=3).holds
