"""One seed from start to verdict: play its script, let the fleet settle, and then empty it."""

import traceback
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from multikueue.dispatch.jobs.job import Job
from multikueue.model import labels
from multikueue.model.objects import key_of, labels_of
from multikueue.model.resources import JOB
from multikueue.sim import users
from multikueue.sim.checks.books import disagreements
from multikueue.sim.checks.findings import Defect, Finding
from multikueue.sim.checks.leftovers import leftovers
from multikueue.sim.checks.referee import Referee
from multikueue.sim.checks.waiting import needless_waits
from multikueue.sim.fleets import random_fleet
from multikueue.sim.script import LONGEST_FAULT_SECONDS, Cue, random_script
from multikueue.sim.timeline import EPOCH, Dice, Timeline
from multikueue.sim.universe import Universe

_QUIET_SECONDS = 700  # longer than the dispatcher's longest back-off
_MOST_STEPS = 60_000
_RETRIES_WHEN_QUIET = 12  # of one job on one worker that refuses it, as the back-off grows


@dataclass(frozen=True)
class Outcome:
    findings: list[Finding]
    story: list[str]
    cues: int
    runs: int
    """How often a copy of a hub's job started."""


def simulate(seed: int, without: Collection[int] = ()) -> Outcome:
    """`without` holds the numbers of cues to leave out."""
    dice = Dice(seed)
    fleet = random_fleet(dice)
    script = random_script(dice, fleet)
    universe = Universe(Timeline(dice), fleet)
    referee = Referee(universe)
    try:
        _Play(universe, referee).run([cue for n, cue in enumerate(script) if n not in without])
    except _Restless as restless:
        referee.note([Finding(Defect.RESTLESS, str(restless))])
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-3:]
        calls = ", ".join(f"{f.filename.rpartition('multikueue/')[2]}:{f.lineno}" for f in where)
        referee.note([Finding(Defect.RAISED, f"{error!r} at {calls}")])
    runs = sum(copy.runs for copy in universe.history.copies.values())
    return Outcome(referee.findings, universe.timeline.story, len(script), runs)


def shrink(seed: int) -> Outcome:
    """The seed's first finding, from as few of its cues as still bring one of that kind about."""
    best, without, size = simulate(seed), set[int](), -1
    while best.findings and size < len(without):
        size = len(without)
        for number in reversed([n for n in range(best.cues) if n not in without]):
            tried = simulate(seed, without | {number})
            if tried.findings and tried.findings[0].kind is best.findings[0].kind:
                best = tried
                without.add(number)
    return best


class _Restless(Exception):
    pass


class _Play:
    def __init__(self, universe: Universe, referee: Referee) -> None:
        self._universe = universe
        self._timeline = universe.timeline
        self._referee = referee
        self._steps = 0

    def run(self, script: list[Cue]) -> None:
        universe, referee = self._universe, self._referee
        self._perform(script)
        self._settle()
        referee.judge_settled()
        referee.note(disagreements(universe))
        referee.note(needless_waits(universe))
        # Each of these two would wipe out what the other looks for.
        if self._timeline.dice.chance(0.5):
            self._change_leader()
        self._delete_everything()
        self._settle()
        referee.judge_settled()
        referee.note(leftovers(universe))

    def _perform(self, script: list[Cue]) -> None:
        hubs = self._universe.hubs
        for cluster in self._universe.clusters.values():
            if cluster.flaw:
                self._timeline.tell(cluster.name, cluster.flaw)
        hubs.elect()
        for cue in script:
            act = partial(self._act, cue)
            step = partial(hubs.ambush, cue.hub_steps, act) if cue.hub_steps else act
            self._timeline.at(EPOCH + cue.at, step)
        self._run_until(EPOCH + max((cue.at for cue in script), default=0) + 60)
        hubs.call_off_ambushes()
        self._run_until(self._timeline.now + 2 * LONGEST_FAULT_SECONDS)
        for entry in self._universe.committed_jobs():  # or an endless job would move for ever
            users.stop_recycling(self._universe, key_of(entry.obj)[1])

    def _act(self, cue: Cue) -> None:
        self._timeline.tell("*", cue.text)
        cue.act(self._universe)

    def _settle(self) -> None:
        timeline, wires = self._timeline, self._universe.wires.values()
        timeline.last_write = timeline.now
        while timeline.now < timeline.last_write + _QUIET_SECONDS:
            self._run_until(timeline.last_write + _QUIET_SECONDS / 2)
            calls = sum(wire.calls for wire in wires)
            self._run_until(timeline.last_write + _QUIET_SECONDS)
        calls = sum(wire.calls for wire in wires) - calls
        if calls > _RETRIES_WHEN_QUIET * len(wires) * len(self._universe.committed_jobs()):
            raise _Restless(f"nothing changes, but the hub made {calls} more calls")
        while any(job.run and not job.record.open for job in self._live_jobs()):
            self._run_until(timeline.now + 1)  # a retry that will be refused is on its way
        timeline.tell("*", "the fleet has settled")

    def _live_jobs(self) -> list[Job]:
        return list(self._universe.hubs.newest.dispatcher.world.jobs.values())

    def _change_leader(self) -> None:
        written, hubs = self._timeline.last_write, self._universe.hubs
        # Races, refusals and reservations are not stored, so a new leader begins those afresh.
        begins_afresh = hubs.newest.dispatcher.reservations.holders or any(
            job.refusals or (job.tickets and not job.run) for job in self._live_jobs()
        )
        hubs.crash(1)
        self._run_until(self._timeline.now + 100)
        if self._timeline.last_write != written and not begins_afresh:
            self._referee.note([Finding(Defect.MISSED_WORK, "see what follows the last election")])

    def _delete_everything(self) -> None:
        self._timeline.tell("*", "everyone deletes their jobs")
        for entry in self._universe.committed_jobs():
            users.delete(self._universe, key_of(entry.obj)[1])
        for cluster in self._universe.clusters.values():
            for job in cluster.api.select(JOB):
                if labels.HUB_ID not in labels_of(job):
                    cluster.api.delete(JOB, key_of(job))

    def _run_until(self, until: float) -> None:
        while self._timeline.step(until):
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise _Restless(f"it is still busy after {_MOST_STEPS} steps")
