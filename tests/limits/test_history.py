from types import SimpleNamespace

import pytest

from multikueue.model.errors import ApiError
from multikueue.store import collection
from multikueue.store.collection import Change, Collection, Entry


def test_a_slowly_changing_resource_keeps_five_minutes_of_history(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(collection, "time", clock)
    kept, key = Collection(0), ("team", "queue")
    for second in range(1, 1000):
        clock.monotonic = lambda now=second: now
        kept.apply(Change(second, key, None, Entry(key, second, {}, b"{}", b"")))
        assert len(kept.changes(max(0, second - 300))) == min(second, 300)
    with pytest.raises(ApiError, match="too old"):
        kept.changes(second - 360)
