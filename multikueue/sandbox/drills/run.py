"""Rounds of drills on one fleet, with what is printed and written about them."""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import msgspec

from multikueue.model.errors import Problem, first_error
from multikueue.sandbox.drills import hub_faults, worker_faults
from multikueue.sandbox.drills.fleet import running_drill_fleet
from multikueue.sandbox.drills.results import Report, Result
from multikueue.sandbox.drills.stage import Drill
from multikueue.sandbox.drills.trial import run_trial

DRILLS: dict[str, Drill] = {
    drill.__name__.replace("_", "-"): drill
    for drill in (
        hub_faults.leader_kill,
        hub_faults.leader_freeze,
        hub_faults.etcd_member_loss,
        hub_faults.quorum_loss,
        worker_faults.worker_partition,
        worker_faults.worker_loss,
        worker_faults.worker_hang,
        worker_faults.worker_delay,
        worker_faults.apiserver_restart,
        worker_faults.agent_kill,
    )
}


async def run_drills(
    names: Sequence[str], rounds: int, report: Path, say: Callable[[str], None]
) -> bool:
    """Whether all passed. The fleet's folder stays only after a failure, for its logs."""
    results: list[Result] = []
    _write(report, Report(passed=False, results=results))
    logging.getLogger("multikueue.kube.informer").setLevel(logging.ERROR)  # faults break watches
    say("Starting 3 hubs, 3 etcd members, and 2 real control planes with simulated nodes...")
    folder, broke = Path(tempfile.mkdtemp(prefix="multikueue-drill-")), False
    os.environ["TMPDIR"] = str(folder)  # a killed process leaves its temporary files behind
    try:
        async with running_drill_fleet(folder) as fleet:
            for number, name in product(range(1, rounds + 1), names):
                drill = DRILLS[name]
                say("")
                say(f"{name}, round {number} of {rounds}. {drill.__doc__}")
                results.append(await run_trial(fleet, name, drill, number, lambda e: say(str(e))))
                _write(report, Report(passed=False, results=results))
                for line in results[-1].lines():
                    say(line)
    except Exception as error:
        broke = not isinstance(first_error(error), BrokenPipeError)
        raise
    finally:
        failed = sum(bool(result.failures) for result in results)
        if broke or failed:
            say(f"Every process's log is in {folder}")
        else:
            shutil.rmtree(folder, ignore_errors=True)
    _write(report, Report(passed=not failed, results=results))
    say("")
    say(f"{len(results) - failed} of {len(results)} passed. The report is in {report}")
    return not failed


def _write(path: Path, report: Report) -> None:
    try:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}") from error
