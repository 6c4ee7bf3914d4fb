from multikueue.dispatch.reports.job_reports import Stage, Trace
from multikueue.sandbox.demo.latency import latency_lines


def trace(submitted, placed, admitted, finished):
    spans = [("queue", submitted, placed), ("admit", placed, admitted), ("run", admitted, finished)]
    stages = (Stage(name=n, attempt=1, cluster="a", start=s, end=e) for n, s, e in spans)
    return Trace(trace_id="", stages=tuple(stages))


def test_time_spent_waiting_for_quota_is_not_dispatch_latency():
    first, waiter, latecomer = (
        trace(0, 0.01, 0.1, 10),
        trace(1, 10, 10.05, 20),
        trace(12, 12.01, 12.3, 15),
    )
    lines = list(latency_lines([first, waiter, latecomer]))
    assert lines[0].endswith("2 jobs that had room at once: median 200 ms, longest 300 ms")
    assert lines[2].endswith("1 jobs: median 9.0 s, longest 9.0 s")
    assert lines[3].endswith("median 50 ms, longest 50 ms")


def test_a_job_that_was_never_admitted_has_no_latency():
    waiting = Stage(name="queue", attempt=1, cluster="", start=0, end=None)
    assert list(latency_lines([Trace(trace_id="", stages=(waiting,))])) == []
