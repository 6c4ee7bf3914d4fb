"""The requests that are out, and those that must follow one that failed."""

from collections.abc import Mapping

from multikueue.agent.core import requests
from multikueue.agent.core.agenda import Agenda, Subject
from multikueue.agent.core.cache import Cache
from multikueue.agent.core.requests import Request
from multikueue.model.objects import version_of
from multikueue.model.resources import Resource


class InFlight:
    def __init__(self, agenda: Agenda, caches: Mapping[Resource, Cache], most: int) -> None:
        self._agenda = agenda
        self._caches = caches
        self._most = most
        self._subjects: dict[Request, Subject] = {}
        self._follow_ups: dict[Subject, Request] = {}

    def __bool__(self) -> bool:
        return bool(self._subjects)

    @property
    def has_room(self) -> bool:
        return len(self._subjects) < self._most

    def begin(self, subject: Subject, request: Request) -> None:
        self._subjects[request] = subject
        self._agenda.busy.add(subject)

    def end(self, request: Request) -> Subject:
        subject = self._subjects.pop(request)
        self._agenda.busy.remove(subject)
        return subject

    def read_next(self, subject: Subject, conflict: Request) -> None:
        self._follow_ups[subject] = requests.read(conflict.resource, conflict.key, conflict.target)

    def fence_next(self, subject: Subject, unanswered: Request) -> None:
        self._follow_ups[subject] = requests.fence(unanswered)

    def is_follow_up(self, subject: Subject, request: Request) -> bool:
        return self._follow_ups.get(subject) is request

    def take_follow_up(self, subject: Subject) -> Request | None:
        """A read is made once, and a fence is repeated. Neither is, once the object moves on."""
        if (request := self._follow_ups.get(subject)) is None:
            return None
        known = self._caches[request.resource].objects.get(request.key)
        if (known and version_of(known)) != (request.target and version_of(request.target)):
            del self._follow_ups[subject]
            return None
        if request.method == "GET":
            del self._follow_ups[subject]
        return request
