from multikueue.model.errors import Problem
from multikueue.model.trouble import Trouble


def test_a_problem_is_news_unless_it_repeats_the_one_before():
    trouble = Trouble()
    said = ["down", "down", "refused", "down"]
    assert [trouble.note(Problem(each)) for each in said] == [True, False, True, True]
    trouble.clear()
    assert trouble.note(Problem("down"))


def test_pauses_double_up_to_the_longest_and_start_afresh_after_a_success():
    trouble, pauses = Trouble(), []
    for _ in range(5):
        trouble.note("down")
        pauses.append(trouble.pause(longest=1))
    assert pauses == [0.1, 0.2, 0.4, 0.8, 1]
    trouble.clear()
    trouble.note("down")
    assert trouble.pause(longest=1) == 0.1
