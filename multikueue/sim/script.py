"""A seed's script: who does what when, and what goes wrong. Any cue can be left out of it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from multikueue.model import labels
from multikueue.model.objects import Object, annotations_of, dig, labels_of
from multikueue.sim import users
from multikueue.sim.faults import FAULTS
from multikueue.sim.fleets import GPU, NATIVES, Fleet
from multikueue.sim.jobs import random_hub_job, random_job
from multikueue.sim.timeline import Dice
from multikueue.sim.universe import Universe
from multikueue.sim.worker.pods import RUN_SECONDS

LONGEST_FAULT_SECONDS = 120


class Cue(NamedTuple):
    at: float
    """In seconds from the start."""
    text: str
    act: Callable[[Universe], None]
    hub_steps: int = 0
    """If set, it waits from then for so many steps of the hub."""


def random_script(dice: Dice, fleet: Fleet) -> list[Cue]:
    span, cues = dice.seconds(2, 100), list[Cue]()
    names = [f"job-{number}" for number in range(dice.randint(2, 9))]
    for name in names:
        cues += _life_of_job(dice, fleet, name, dice.uniform(0, span))
    for number in range(dice.choice((0, 0, 2, 5))):
        worker = dice.choice(fleet.workers).name
        job = random_job(dice, dice.choice(names) if dice.chance(0.2) else f"own-{number}", NATIVES)
        act = partial(users.submit_locally, cluster=worker, job=job)
        cues.append(Cue(dice.uniform(0, span), f"a tenant of {worker} submits {_brief(job)}", act))
    moments = [cue.at for cue in cues]
    cues += (_fault(dice, fleet, dice.choice(moments)) for _ in range(dice.choice((0, 3, 6, 12))))
    cues.append(Cue(dice.choice(moments), "a user looks", users.look, dice.randint(1, 20)))
    return sorted(cues, key=lambda cue: cue.at)


def _life_of_job(dice: Dice, fleet: Fleet, name: str, at: float) -> Iterator[Cue]:
    def submission() -> Cue:
        job = random_hub_job(dice, name, fleet)
        return Cue(at, f"a user submits {_brief(job)}", partial(users.submit, job=job))

    def cue(verb: str, act: Callable[..., None], **arguments: object) -> Cue:
        return Cue(at, f"a user {verb} {name}", partial(act, name=name, **arguments))

    yield submission()
    while dice.chance(0.4):
        at += dice.seconds(0.005, 40)
        match dice.choice(("suspend", "suspend", "deactivate", "reprioritise", "delete")):
            case "suspend":
                yield cue("suspends", users.suspend, suspended=True)
                at += dice.seconds(0.005, 40)
                undo = cue("resumes", users.suspend, suspended=False)
            case "deactivate":
                yield cue("deactivates", users.steer, active=False)
                at += dice.seconds(0.005, 40)
                undo = cue("activates", users.steer, active=True)
            case "reprioritise":
                priority = dice.choice((0, 50, 5000))
                undo = cue(f"gives priority {priority} to", users.steer, priority=priority)
            case _:
                yield cue("deletes", users.delete)
                at += dice.seconds(0.005, 40)
                undo = submission()
        if dice.chance(0.85):
            yield undo


def _fault(dice: Dice, fleet: Fleet, near: float) -> Cue:
    [text] = dice.choices(list(FAULTS), [weight for weight, _ in FAULTS.values()])
    worker, seconds = dice.choice(fleet.workers).name, dice.seconds(0.5, LONGEST_FAULT_SECONDS)

    def strike(universe: Universe) -> None:
        FAULTS[text][1](universe, worker, seconds)

    at, steps = (
        (near, dice.randint(1, 20)) if dice.chance(0.6) else (near + dice.uniform(-3, 20), 0)
    )
    return Cue(max(at, 0), text.format(worker=worker, seconds=f"{seconds:.1f} s"), strike, steps)


def _brief(job: Object) -> str:
    spec, marks = job["spec"], labels_of(job)
    gpus = spec["template"]["spec"]["containers"][0]["resources"]["limits"][GPU]
    seconds = annotations_of(spec["template"]).get(RUN_SECONDS)
    facts = (
        f"{spec['parallelism']} x {gpus} GPUs",
        f"{seconds} s" if seconds else "endless",
        f"queue {marks[labels.QUEUE_NAME]}",
        marks.get(labels.PRIORITY_CLASS),
        marks.get(labels.MAX_EXEC_TIME) and "time limit",
        dig(spec, "template", "spec", "volumes") and "volumes",
        *(f"{key.split('/')[1]} {value}" for key, value in annotations_of(job).items()),
    )
    return f"{job['metadata']['name']} ({', '.join(filter(None, facts))})"
