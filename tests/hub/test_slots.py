import asyncio

from multikueue.hub.workers.slots import Slots
from tests.support.waiting import until


class Line:
    """Requests that each keep a slot until they are told to end."""

    def __init__(self, size):
        self.slots, self.served, self.tasks, self._ends = Slots(size), [], {}, {}

    async def join(self, name, patience=0):
        async def request():
            async with self.slots.taken(patience):
                self.served.append(name)
                await self._ends[name].wait()

        self._ends[name] = asyncio.Event()
        self.tasks[name] = asyncio.create_task(request())
        await asyncio.sleep(0)

    async def end(self, *names):
        for name in names:
            self._ends[name].set()
        await asyncio.wait([self.tasks[name] for name in names])


async def test_the_earliest_deadline_goes_first_and_equals_in_their_order():
    line = Line(2)
    for name, patience in {"a": 99, "b": 0, "tidy": 99, "next": 9, "c": 0, "d": 0}.items():
        await line.join(name, patience)
    assert line.served == ["a", "b"]

    await line.end(*line.tasks)

    assert line.served == ["a", "b", "c", "d", "next", "tidy"]


async def test_one_whose_patience_has_run_out_is_passed_no_more():
    clock, line = asyncio.get_running_loop().time, Line(1)
    await line.join("first")
    await line.join("tidy", 0.001)
    due = clock() + 0.001
    await until(lambda: clock() > due)
    await line.join("late")

    await line.end(*line.tasks)

    assert line.served == ["first", "tidy", "late"]


async def test_no_slot_is_lost_to_a_request_that_is_cancelled_before_or_as_its_turn_comes():
    line = Line(1)
    async with line.slots.taken(0):
        for name in ("before", "as", "after"):
            await line.join(name)
        line.tasks["before"].cancel()
    line.tasks["as"].cancel()
    await line.end(*line.tasks)
    await line.join("last")
    await line.join("one too many")

    assert line.served == ["after", "last"]
    await line.end("last", "one too many")
