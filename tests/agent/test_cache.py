from hypothesis import given, settings
from hypothesis import strategies as st

from multikueue.agent.core.cache import Cache

KEY = ("ml", "train")


def history_of(deletions):
    """One name's states, in order. Each deletion is followed by a new object."""
    states, uid = [], 0
    for version, deleted in enumerate(deletions):
        states.append({"metadata": {"uid": str(uid), "resourceVersion": str(version)}})
        if deleted:
            states.append(None)
            uid += 1
    return states


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_answers_in_any_order_never_set_the_cache_back(deletions, data):
    history, cache, versions = history_of(deletions), Cache(), []
    answers = st.lists(st.sampled_from([state for state in history if state]), max_size=3)

    def note():
        if KEY in cache.objects:
            versions.append(int(cache.objects[KEY]["metadata"]["resourceVersion"]))

    for event in history:
        cache.watched(KEY, event)
        note()
        for answer in data.draw(answers):
            cache.put(KEY, answer)
            note()

    assert versions == sorted(versions)
    assert cache.objects.get(KEY) == history[-1]


def test_a_late_event_does_not_bring_back_what_an_answer_said_was_deleted():
    first, second = history_of([False, False])
    cache = Cache()
    cache.watched(KEY, first)
    cache.remove(KEY, "0")

    assert not cache.watched(KEY, second)
    assert cache.objects == {}
