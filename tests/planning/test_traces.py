import io
from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace

from multikueue.cli.planning.inputs import EXAMPLE, traces
from multikueue.model.errors import Problem
from multikueue.sim.planner.folders import read_setup
from multikueue.sim.planner.setup import graph_of
from multikueue.sim.planner.traces import alibaba
from multikueue.sim.planner.traces.csv_file import read_jobs, write_jobs
from multikueue.sim.planner.traces.generator import Load, generate
from multikueue.sim.planner.traces.table import Table
from multikueue.sim.planner.traces.trace import GPU, Submission, Trace
from tests.planning.builders import FREE, fleet, outcome

HEAD = "submit,duration,team,gpus\n"
# Made up, in the columns of Alibaba's files.
PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,\
deletion_time,scheduled_time
p0,4000,1024,1,300,T4|T4|P100,LS,Running,10,500,100
p1,500,2048,0,0,,BE,Failed,20,50,20
p2,1000,1024,8,1000,,BE,Pending,30,40,
"""
NODES = """sn,cpu_milli,memory_mib,gpu,model
n0,32000,8192,0,
n1,64000,8192,8,G2
n2,64000,8192,8,G2
n3,64000,8192,2,T4
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(content):
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Table(Path("t.csv"))


def unplaced(trace):
    return [replace(job, place="") for job in trace.jobs]


def test_the_examples_load_is_the_one_that_the_published_figures_come_from():
    [trace] = traces(None, [EXAMPLE], read_setup(EXAMPLE), "1")
    work = sum(job.size * job.duration for job in trace.jobs)
    assert len(trace.jobs) == 3926
    assert work / (100 * 14 * 86400) == pytest.approx(0.95, abs=0.01)
    assert Counter(job.size for job in trace.jobs).keys() == {1, 2, 4, 8, 16, 32}


def test_a_default_load_suits_the_fleet_and_follows_its_seed():
    setup = fleet({"a": 4, "b": 2}, {"red": 3, "blue": 3})
    one, again, other = (generate(Load(), setup, seed, "").jobs for seed in (1, 1, 2))
    assert one == again != other
    assert {(job.team, job.size) for job in one} == {
        (t, n) for t in ("red", "blue") for n in (1, 2, 4)
    }


@pytest.mark.parametrize(
    "content",
    [
        HEAD + "0,5400,red,2\n",
        "\ufeffSubmit; Duration; Team; GPUs\r\n\r\n0s; 1h 30m; red; 2.0\r\n;;;\r\n",
        "team\tgpus\tduration\tsubmit\t\nred\t2\t01:30:00\t1970-01-01 01:00:00+01:00\t",
        (HEAD + '1970-01-01T00:00:00,0-01:30:00,"red",2').encode("utf-16"),
        "sep=;\nsubmit;duration;team;gpus\n1970/1/1 0:00:00;1,5h;red;2,0\n",
        f"Last week,,,\n# by team, then by time, oldest first\n{HEAD}# none\n0,5400,red,2\n",
        HEAD + "1970-01-01 00:00:00 UTC,5400,red,2",
    ],
)
def test_a_trace_reads_the_same_however_it_was_saved(content):
    job = Submission(place="", at=0, duration=5400, team="red", requests={GPU: 2})
    assert unplaced(read_jobs(table(content))) == [job]


def test_a_saved_trace_reads_back_whole():
    job = Submission(
        place="",
        at=1_800_000_000.25,
        duration=0.5,
        team="red",
        requests={GPU: 1000, "cpu": 1500, "memory": 2**30, "google.com/tpu": 4},
        pods=2,
        queue="fast",
        priority_class="high",
        accelerators=("h100", "a100"),
        clusters=("a", "b"),
        node_selector={"example.com/zone": "z", "disk": "ssd"},
        limit=60,
    )
    write_jobs(Trace("", [job]), saved := io.StringIO())
    assert unplaced(read_jobs(table(saved.getvalue()))) == [job]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "t.csv:1: this line must name the columns"),
        ("submit,duration,team,gpu\n", "t.csv:1: .* lacks gpus"),
        ("submit,team,Team\n", "t.csv:1: there are two columns named 'team'"),
        (HEAD + "0,1,red,1\n\n0,soon,red,1", "t.csv:4: duration: 'soon' is not a duration"),
        (HEAD + "0,-5,red,1", "t.csv:2: duration: '-5' is not a number"),
        (HEAD + "0,1,red,nan", "t.csv:2: gpus: 'nan' is not a number"),
        (HEAD + "0,1,red,0.5", "t.csv:2: gpus: 0.5 is not a whole number"),
        (HEAD + "0,1,red,0", "t.csv:2: the job asks for nothing"),
        (f"A title\n\n{HEAD}0,1,red,1\nTotal,1,,1", "t.csv:5: remove this row of totals"),
        (HEAD.replace(",", ";") + "0;1.500;red;1", "t.csv:2: duration: .* write 1500 or 1.5000"),
        (HEAD + "0,1,,1", "t.csv:2: team is empty"),
        (HEAD + "0,1,5,red,1", "t.csv:2: 5 cells for 4 columns"),
        (HEAD + '0,1,"red,1\n0,1,red,1', "t.csv:2: check the quotes"),
        (HEAD + "01/02/2026,1,red,1", "t.csv:2: submit: .* write dates as"),
        (HEAD + "46083.375,1,red,1", "t.csv:2: submit: 46083.375 may be a spreadsheet's"),
        (HEAD + "2026-01-02,1,red,1\n5,1,red,1", "t.csv:3: submit: give dates in every row"),
        (HEAD.encode() + b"0,1,r\xe9d,1", "t.csv:2: not valid text"),
    ],
)
def test_a_bad_trace_is_refused_with_its_line(content, complaint):
    with pytest.raises(Problem, match=complaint):
        read_jobs(table(content))


def test_a_column_that_is_not_read_is_named():
    trace = read_jobs(table("submit,duration,team,gpus,prio\n0,1,red,1,high"))
    assert trace.notes == ["these columns are ignored: prio"]


def test_memory_that_seems_to_lack_its_unit_is_pointed_out():
    [note] = read_jobs(table("submit,duration,team,memory\n0,1,red,1Gi\n0,1,red,16")).notes
    assert note.startswith("t.csv:3: memory is under 1Mi")


def test_alibabas_pods_run_on_its_shrunk_fleet():
    setup = alibaba.read_fleet(table(NODES), 4)
    trace = alibaba.read_pods(table(PODS), setup.local_queues)

    assert {w.name: w.accelerators for w in setup.workers} == {"cpu": 0, "g2": 4, "t4": 1}
    assert graph_of(setup.hub).cohorts["all"].quotas["nodes", GPU].nominal == 5
    assert [(j.at, j.duration, j.team, j.requests, j.accelerators) for j in trace.jobs] == [
        (10, 400, "ls", {"cpu": 4000, "memory": 2**30, GPU: 1}, ("t4", "p100")),
        (20, 30, "be", {"cpu": 500, "memory": 2**31}, ()),
    ]
    assert [(note.split(",")[0], note[-1]) for note in trace.notes] == [
        ("pods that were never scheduled", "1"),
        ("pods that share a GPU", "1"),
    ]
    summary = outcome(setup, trace.jobs, assumptions=FREE).summary
    assert (summary.unfinished, summary.by_cluster) == (0, {"cpu": None, "g2": 0, "t4": 1})


def test_a_pod_of_alibabas_that_asks_for_nothing_is_left_out():
    trace = alibaba.read_pods(table(PODS.replace(",500,2048,", ",0,0,")), [("red", "a")])
    assert len(trace.jobs) == 1
    assert "pods that ask for no resources, and are left out: 1" in trace.notes


def test_alibabas_pods_are_dealt_to_the_teams_of_another_fleet():
    trace = alibaba.read_pods(table(PODS), [("red", "a"), ("blue", "b")])
    assert [(job.team, job.queue) for job in trace.jobs] == [("red", "a"), ("blue", "b")]
