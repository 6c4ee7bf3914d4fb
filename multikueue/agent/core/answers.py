"""What follows from the answer to a request, or from its failure."""

from functools import partial

from multikueue.agent.core.agenda import COALESCING_SECONDS, Subject
from multikueue.agent.core.changes import Changes, Witness
from multikueue.agent.core.in_flight import InFlight
from multikueue.agent.core.jobs.pod_groups import QUEUED_POD
from multikueue.agent.core.parts import Parts
from multikueue.agent.core.provisioning.provisioner import MADE
from multikueue.agent.core.queue_keeper import KEPT
from multikueue.agent.core.requests import Request
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object, dig
from multikueue.model.resources import EVENT, WORKLOAD

_LONGEST_REST_SECONDS = {"unanswered": 2.0, "refused": 30.0}


class Answers:
    def __init__(
        self, parts: Parts, changes: Changes, in_flight: InFlight, witness: Witness
    ) -> None:
        self._parts = parts
        self._agenda = parts.agenda
        self._cases = parts.cases
        self._changes = changes
        self._in_flight = in_flight
        self._witness = witness

    def answered(self, request: Request, obj: Object) -> None:
        subject = self._in_flight.end(request)
        if request.in_place_of:
            self._witness(request.key, request.target, request.in_place_of)
        lingers = request.resource is QUEUED_POD or dig(obj, "metadata", "finalizers")
        if request.method == "DELETE" and not lingers:
            self._changes.learn_gone(request)
        elif request.resource is not EVENT:
            self._changes.learn(request, obj)
        if request.method == "GET" and request.resource in self._parts.kinds:
            self._cases.owner_read(subject[1], obj)
        if request.resource in KEPT and request.subresource == "status":
            self._agenda.mark_by(subject, self._parts.now + COALESCING_SECONDS)
        else:
            self._look_again(subject)

    def failed(self, request: Request, problem: Problem, now: float) -> bool:
        """Returns whether this is worth reporting, as a lost race is not."""
        subject, code = self._in_flight.end(request), getattr(problem, "code", 500)
        # Without a name, a 404 says that the resource is not served, as while a server starts.
        if code == 404 and isinstance(problem, ApiError) and _is_about(problem, request):
            self._changes.learn_gone(request)
            if request.method == "GET" and request.resource in self._parts.kinds:
                self._cases.owner_read(subject[1], None)
        elif code == 409 and request.resource is not EVENT and not _is_name_taken(request):
            self._in_flight.read_next(subject, request)
        elif request.resource is not EVENT:
            self._rest(subject, request, problem, now)
            return True
        self._look_again(subject)
        return code not in (404, 409)

    def _rest(self, subject: Subject, request: Request, problem: Problem, now: float) -> None:
        refused = isinstance(problem, ApiError) and problem.code < 500 and problem.code != 408
        longest = _LONGEST_REST_SECONDS["refused" if refused else "unanswered"]
        self._agenda.rest(subject, now, longest, partial(self._look_again, subject))
        if subject[0] is not WORKLOAD or self._in_flight.is_follow_up(subject, request):
            return
        if isinstance(problem, ApiError) and refused:
            self._cases.refused(subject[1], request, problem)
        elif request.method in ("PUT", "PATCH"):
            # It may yet land, so its quota stays taken and nothing else is decided until it cannot.
            self._in_flight.fence_next(subject, request)

    def _look_again(self, subject: Subject) -> None:
        self._agenda.rouse(subject)
        if subject[0] is WORKLOAD:
            self._cases.rebook([subject[1]])
        else:
            self._agenda.mark(subject)


def _is_name_taken(conflict: Request) -> bool:
    """By what may be another's object, of which no watch would tell. So it counts as refused."""
    return conflict.method == "POST" and conflict.resource in MADE


def _is_about(error: ApiError, request: Request) -> bool:
    return request.method != "POST" and error.details.get("name") == request.key[1]
