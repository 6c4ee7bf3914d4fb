"""Room that looks taken and is a job's own, or that looks free and is due to a ticket."""

from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Trial, Usage
from multikueue.admission.workloads import shape_of
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.books import discount, ticket_token
from multikueue.dispatch.placement.prediction import Predictor
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World


def racers_of(world: World, queue: Queue) -> list[Job]:
    """Its jobs that are in line among a worker's natives."""
    return [job for job, its in world.among_natives.items() if its == queue.name]


def discount_own(world: World, job: Job, usable: list[Predictor], trial: Trial) -> None:
    """What a job holds already must not stand in its own way."""
    discount(trial, world.graph, [job])
    for mirror in (predictor.mirror for predictor in usable):
        discount(trial, mirror.graph, [job])
        if requests := mirror.requests.intersection(job.tickets):
            discount(trial, mirror.graph, [ticket_token(job), *requests])


def leave_room_to_tickets(
    job: Job, racers: list[Job], usable: list[Predictor], trial: Trial
) -> list[Predictor]:
    """Quota that a worker has just freed is for the tickets in its line, and is not free room.

    Returns the workers that are left. Where the job's own is due, a direct send would only cost it
    its place among the natives.
    """
    for racer in racers:
        for predictor in usable:
            mirror = predictor.mirror
            if (due := _due_ticket(racer, mirror)) is None:
                continue
            if racer is job:
                usable = [each for each in usable if each is not predictor]
            elif ticket_token(racer) not in mirror.graph.holders:
                trial.charge(*due)
    return usable


def _due_ticket(racer: Job, mirror: Mirror) -> tuple[Queue, Usage] | None:
    """What its ticket there would be charged, if that is still in line and now fits."""
    for key in racer.tickets:
        if key in mirror.tickets and key not in mirror.graph.holders and key not in mirror.requests:
            shape = shape_of(mirror.tickets[key])
            queue = mirror.graph.route(shape.local_queue)
            found = nominate(mirror.graph, shape, preempt=False).assignment
            if found.fits and isinstance(queue, Queue):
                return queue, found.usage
    return None
