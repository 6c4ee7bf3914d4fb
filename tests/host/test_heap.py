import asyncio
import gc
import weakref

from multikueue.host.heap import collect_regularly, keep_pauses_short, thaw


class Loop:
    def __init__(self):
        self.itself = self


def test_what_survives_a_slow_collection_is_not_walked_again_until_a_thaw(request):
    request.addfinalizer(gc.unfreeze)
    keep_pauses_short(longest=0)
    assert len(gc.get_objects()) < 1000
    loop, _others = Loop(), [Loop() for _ in range(1000)]
    try:
        gc.collect()
    finally:
        gc.callbacks.pop()
    assert len(gc.get_objects()) < 1000
    gone, loop = weakref.ref(loop), None
    thaw()
    assert gone() is None
    assert len(gc.get_objects()) < 1000


def test_cycles_are_freed_again_and_again_in_a_service_that_allocates_little():
    async def serve():
        collect_regularly(seconds=0.01)
        for _ in range(2):
            loop, freed = Loop(), asyncio.Event()
            weakref.finalize(loop, freed.set)
            gc.collect()  # so that it is old, as a connection that has lasted is
            del loop
            await asyncio.wait_for(freed.wait(), 60)

    gc.disable()
    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(serve())
    finally:
        gc.enable()
