"""What needs no hub."""

import json
from importlib.metadata import version
from pathlib import Path

import pytest

from multikueue.cli.client.jobs.container_log import for_terminal
from multikueue.cli.client.jobs.waterfall import lines_of
from multikueue.cli.text import amount, duration
from multikueue.dispatch.reports.job_reports import Stage, Trace
from multikueue.model.text import printable


async def test_version_and_help(offline):
    assert await offline("--version") == f"multikueue {version('multikueue')}\n"
    assert "Usage: multikueue" in await offline()


@pytest.mark.parametrize(
    ("args", "code", "advice"),
    [
        ("get --kubeconfig absent", 1, "give a kubeconfig for the hub"),
        ("get -o yaml", 2, "See `multikueue get --help`"),
        ("gte", 2, "'get'"),
        ("cancel", 1, "name the jobs to cancel"),
        ("get a -A", 1, "names do not go with -l or -A"),
        ("get vision/job/a", 1, "write NAME or KIND/NAME"),
        ("cancel ..", 1, "cannot be the name of a job"),
        ("get -n A/B", 1, "cannot be the name of a namespace"),
        ("cancel -l \udcff", 1, "labels have only ASCII"),
        ("bench --rate nan", 2, "--rate must be a number"),
        ("cluster", 2, "See `multikueue cluster --help`"),
        ("token create ci", 2, "Choose from: viewer, submitter, admin. See"),
        ("drill leader", 1, "there are leader-kill, "),
        ("drill --kubeconfig hub", 1, "go with --evacuate"),
        ("drill leader-kill --evacuate gke", 1, "--evacuate goes with no drill"),
        ("submit absent.yaml", 1, "cannot read absent.yaml"),
        ("submit -f absent.yaml", 1, "cannot read absent.yaml"),
    ],
)
async def test_a_mistake_is_one_line_that_says_what_to_do(offline, args, code, advice):
    assert advice in await offline.fails(*args.split(), code=code)


async def test_a_context_is_completed_from_the_kubeconfig_that_goes_with_it(offline):
    names = "gke_lab_us", "arn:aws:eks:us:1:cluster/a", "$(gke)"
    Path("other").write_text(json.dumps({"contexts": [{"name": name} for name in names]}))
    assert await offline.completions("get", "--context", "g") == []
    assert await offline.completions("get", "--kubeconfig", "other", "--context", "") == [
        *names[:2]
    ]
    manager = "migrate", "setup", "--manager-kubeconfig", "other"
    assert await offline.completions(*manager, "--manager-context", "g") == [names[0]]


def test_text_from_a_job_cannot_steer_the_terminal():
    assert printable("a\x1b]0;title\x07\nb") == r"a\x1b]0;title\x07 b"
    assert for_terminal(b"\x1b[32m10%\r\x1b[0m100%\r") == "100%"


def test_figures_take_the_unit_that_suits_them():
    times = "1.2 ms", "12 ms", "1.00 s", "1m 00s", "1h 02m"
    assert tuple(map(duration, (0.00123, 0.0123, 0.9999, 59.999, 3725))) == times
    assert (amount("memory", 1.5 * 2**30), amount("cpu", 100), amount("cpu", 0)) == (
        "1.5Gi",
        "100",
        "0",
    )


def test_a_long_run_is_cut_so_that_dispatch_stays_visible():
    spans = {
        "prepare": (0, 0.02),
        "commit": (0.02, 0.03),
        "start": (0.03, 0.05),
        "run": (0.05, None),
    }
    stages = [
        Stage(name=name, attempt=1, cluster="gke", start=start, end=end)
        for name, (start, end) in spans.items()
    ]
    lines = [line.plain for line in lines_of(Trace(trace_id="1", stages=stages), 3600, 100)]
    prepare, commit, start = (line.count("█") for line in lines[1:4])
    assert prepare == start > commit > 1
    assert "1h 00m" in lines[4] and lines[4].endswith("▶")
    assert "cut short" in lines[-2] and max(map(len, lines)) <= 100
