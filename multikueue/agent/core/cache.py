"""The newest known state of each object, from a watch and from the answers to requests."""

from collections import OrderedDict

from multikueue.model.objects import Key, Object, is_newer, uid_of

# Far more than can be deleted between a request and its answer, or while a watch lags.
_REMEMBERED_DELETIONS = 20_000


class Cache:
    """Events and answers arrive in any order, and neither may undo the other's news.

    Each method says whether what is known has changed.
    """

    def __init__(self) -> None:
        self.objects: dict[Key, Object] = {}
        self._watched: dict[Key, str] = {}
        self._deleted: OrderedDict[str, bool] = OrderedDict()  # whether the watch has said so

    def watched(self, key: Key, obj: Object | None) -> bool:
        if obj is None:
            # The object that went is the one the watch last showed, maybe not the one held here.
            return self.remove(key, self._watched.pop(key), watched=True)
        uid = self._watched[key] = uid_of(obj)
        if self._deleted.get(uid):  # it had only left the watch's selector
            del self._deleted[uid]
        return self.put(key, obj)

    def put(self, key: Key, obj: Object) -> bool:
        known = self.objects.get(key)
        if uid_of(obj) in self._deleted:
            return False
        if known is not None and not is_newer(obj, known):
            return False
        obj["metadata"].pop("managedFields", None)
        self.objects[key] = obj
        return True

    def remove(self, key: Key, uid: str, *, watched: bool = False) -> bool:
        self._deleted[uid] = watched or self._deleted.get(uid, False)
        if len(self._deleted) > _REMEMBERED_DELETIONS:
            self._deleted.popitem(last=False)
        known = self.objects.get(key)
        if known is None or uid_of(known) != uid:
            return False
        del self.objects[key]
        return True
