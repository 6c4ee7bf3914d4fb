"""Submit jobs to a fleet, show them until they finish, and judge the run."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from itertools import zip_longest

import msgspec
from rich.console import Console
from rich.live import Live

from multikueue.dispatch.reports.job_reports import JOB_REPORTS, Trace
from multikueue.kube.client import KubeClient
from multikueue.kube.files.manifests import read_documents
from multikueue.kube.informer import Handler
from multikueue.model.objects import Key, Object, key_of
from multikueue.model.resources import JOB, WORKLOAD
from multikueue.sandbox.demo.board import Board
from multikueue.sandbox.demo.latency import latency_lines
from multikueue.sandbox.fleet import Fleet
from multikueue.sandbox.guarantees.checker import checking
from multikueue.sandbox.guarantees.verdict import Breach, Verdict
from multikueue.sandbox.manifests import CONFIGS
from multikueue.sandbox.watching import watching

_SUBMIT_EVERY_SECONDS = 0.25  # slow enough to watch
_PATIENCE_SECONDS = 240


def demo_jobs() -> list[Object]:
    """The teams take turns."""
    teams = map(read_documents, sorted((CONFIGS / "demo").glob("*.yaml")))
    return [job for turn in zip_longest(*teams) for job in turn if job]


async def run_demo(fleet: Fleet, jobs: Sequence[Object], console: Console) -> bool:
    """Whether every job completed and every guarantee held."""
    hub, board = fleet.hub.client, Board(console, len(jobs))
    watches = (JOB, board.job_changed), (WORKLOAD, board.workload_changed)
    async with (
        checking(hub, fleet.worker_clients) as checker,
        watching(*((hub, each, _or_cancelling(handler)) for each, handler in watches)),
    ):
        with Live(board, console=console) if console.is_terminal else nullcontext():
            for job in jobs:
                checker.acknowledged(await hub.create(JOB.path(key_of(job)[0]), job))
                await asyncio.sleep(_SUBMIT_EVERY_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(board.all_finished.wait(), _PATIENCE_SECONDS)
        verdict = await checker.verdict()
    complete = board.count("Complete")
    console.out(f"\n{complete} of {len(jobs)} jobs completed on simulated nodes.")
    console.out("\n".join(verdict_lines(verdict)))
    console.out("\n".join(latency_lines([await _trace(hub, job) for job in jobs])))
    return complete == len(jobs) and not verdict.violations


def _or_cancelling(handler: Handler) -> Handler:
    """If it cannot print, the demo ends at once, and `watching` then raises the error."""
    demo = asyncio.current_task()
    assert demo

    def changed(key: Key, obj: Object | None) -> None:
        try:
            handler(key, obj)
        except BrokenPipeError:
            if not demo.cancelling():
                demo.cancel()
            raise

    return changed


def verdict_lines(verdict: Verdict) -> list[str]:
    lines = [f"The workers made {verdict.runs} runs, of which {verdict.reruns} were reruns."]
    for breach in Breach:
        found = [violation for violation in verdict.violations if violation.breach is breach]
        lines.append(f"  {breach}: {len(found)}")
        lines += (f"    BROKEN: {each.subject} {each.detail}" for each in found)
    return lines


async def _trace(hub: KubeClient, job: Object) -> Trace:
    return msgspec.convert(await hub.get(JOB_REPORTS.path(*key_of(job), "trace")), Trace)
