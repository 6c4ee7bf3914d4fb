"""One timer for a delay tells what a timer for each job would."""

from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from multikueue.dispatch.jobs.ages import Ages
from multikueue.dispatch.jobs.records import JobRecord
from multikueue.model.timers import Timers

BORN = [3, 0, 3, 3, 8, 5]

_steps = st.tuples(
    st.integers(0, len(BORN) - 1), st.sampled_from([None, 4, 10, 30]), st.integers(0, 4)
)


@settings(derandomize=True, deadline=None)
@given(st.lists(_steps, min_size=5))
def test_each_job_is_told_once_when_it_passes_the_last_delay_that_it_was_given(steps):
    jobs = [
        SimpleNamespace(number=number, record=JobRecord(received_at=at), next_delay=None)
        for number, at in enumerate(BORN)
    ]
    timers, told, due, now = Timers(), [], {}, 0
    ages = Ages(timers, lambda job: told.append(job.number))
    for number, delay, seconds in steps:
        ages.expect(jobs[number], delay)
        due.pop(number, None)
        if delay:
            due[number] = BORN[number] + delay
        now += seconds
        timers.fire(now)
        assert sorted(told) == sorted(each for each, at in due.items() if at <= now)
        while told:
            del due[told.pop()]
        assert timers.next_due() == min(due.values(), default=None)
