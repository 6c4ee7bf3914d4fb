import gc
import weakref

from multikueue.host.heap import keep_pauses_short, thaw


class Loop:
    def __init__(self):
        self.itself = self


def test_what_survives_a_slow_collection_is_not_walked_again_until_a_thaw():
    loop = Loop()
    keep_pauses_short(longest=0)
    try:
        gc.collect()
    finally:
        gc.callbacks.pop()
    assert len(gc.get_objects()) < 1000
    gone, loop = weakref.ref(loop), None
    thaw()
    assert gone() is None
