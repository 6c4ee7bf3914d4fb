"""What an informer delivers: a list and then each change, in order, and as late as it likes."""

from collections.abc import Callable
from functools import partial

from multikueue.model.objects import Key, Object, key_of
from multikueue.model.resources import Resource
from multikueue.sim.timeline import Process, Step
from multikueue.sim.worker.api import Api, matches

Handler = Callable[[Resource, Key, Object | None], None]


class Watch:
    def __init__(
        self, reader: Process, api: Api, resource: Resource, handler: Handler, selector: str = ""
    ) -> None:
        self._reader = reader
        self._timeline = reader.timeline
        self._api = api
        self._resource = resource
        self._handler = handler
        self._selector = selector
        self._lag = self._timeline.dice.seconds(0.001, 0.1)
        self._not_before = 0.0
        self._uids: dict[Key, str] = {}
        self._is_open = False

    def open(self, synced: Step = lambda: None) -> None:
        if self._is_open:
            return
        self._is_open = True
        listed = {key_of(obj): obj for obj in self._api.select(self._resource, self._selector)}
        self._api.observers[self._resource].append(self._observe)
        self._send(partial(self._listed, listed, synced))

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._api.observers[self._resource].remove(self._observe)

    def stall(self, seconds: float) -> None:
        self._not_before = max(self._not_before, self._timeline.now + seconds)

    def expire(self, seconds: float) -> None:
        """What happens in the gap is seen only as the difference that a new list makes."""
        if self._is_open:
            self.close()
            self._reader.after(seconds, self.open)

    def _observe(self, key: Key, old: Object | None, new: Object | None) -> None:
        if new and matches(self._selector, new):
            self._send(partial(self._changed, key, new))
        elif old and matches(self._selector, old):
            self._send(partial(self._removed, key))

    def _send(self, step: Step) -> None:
        self._not_before = max(self._not_before, self._timeline.now + self._lag)
        self._reader.at(self._not_before, step)

    def _listed(self, listed: dict[Key, Object], synced: Step) -> None:
        for key, obj in listed.items():
            self._changed(key, obj)
        for key in [key for key in self._uids if key not in listed]:
            self._removed(key)
        synced()

    def _changed(self, key: Key, obj: Object) -> None:
        uid = obj["metadata"]["uid"]
        if self._uids.get(key, uid) != uid:
            self._removed(key)
        self._uids[key] = uid
        self._handler(self._resource, key, obj)

    def _removed(self, key: Key) -> None:
        del self._uids[key]
        self._handler(self._resource, key, None)
