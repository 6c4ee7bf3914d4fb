"""Real drills, and then one that must fail, on one fleet. `make drills` runs them all."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = sys.executable, Path(__file__).with_name("sabotaged.py"), "drill"


@pytest.mark.long
@pytest.mark.timeout(600)
def test_drills_pass_and_a_job_that_runs_twice_fails_the_run(tmp_path):
    names = ["leader-freeze", "worker-loss", "sabotage"]
    ended = subprocess.run(
        [*COMMAND, *names], cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    report = json.loads((tmp_path / "drill-report.json").read_text())
    results = {result["drill"]: result for result in report["results"]}
    assert list(results) == names

    sabotage = results.pop("sabotage")
    assert (ended.returncode, report["passed"], sabotage["jobsRunTwice"]) == (1, False, 1)
    assert sabotage["failures"]
    for name, result in results.items():
        assert result["failures"] == [], name
        assert result["jobs"] > 10 and result["secondsToRecover"] > 0, result
        assert result["jobsLost"] == result["jobsRunTwice"] == result["objectsLeft"] == 0, result
        assert result["jobsMoved"] == (name == "worker-loss"), result
    logs = list(tmp_path.glob("multikueue-drill-*/hub-*/hub.log"))
    assert logs and [log for log in logs if "Traceback" in log.read_text()] == []


def test_a_report_that_cannot_be_written_is_said_before_any_drill(tmp_path):
    argv = *COMMAND, "--report", "absent/report.json"
    ended = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert ended.stderr.startswith("multikueue: cannot write absent/report.json: No such file")
