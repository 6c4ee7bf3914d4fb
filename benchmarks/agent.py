"""What a large backlog costs the agent's real controller, against a small one.

The API server is simulated, in memory, and its time is not counted. Jobs have no pods.
"""

import argparse
import time
from collections import Counter, deque
from functools import partial
from itertools import count

from multikueue.agent.core.controller import Controller
from multikueue.agent.core.parts import WATCHED
from multikueue.agent.core.policy import Policy
from multikueue.host.heap import keep_pauses_short, thaw
from multikueue.model.conditions import condition
from multikueue.model.errors import Problem
from multikueue.model.resources import BY_KIND, CLUSTER_QUEUE, JOB, WORKLOAD_PRIORITY_CLASS
from multikueue.sim.timeline import Dice, Timeline
from multikueue.sim.worker.api import Api
from multikueue.sim.worker.rest import Call, serve
from tests.dispatch.instant_fleet import Quota, gpu_job, setup

TEAMS = [f"team-{number}" for number in range(10)]
GPUS, STEPS = 20, 1000


class Bench:
    def __init__(self, all_differ):
        self.seconds = self.longest = self.requests = 0
        self._all_differ, self._numbers = all_differ, count()
        self._timeline = Timeline(Dice(1))
        self._api, self._events, self._running = Api(self._timeline), deque(), {}
        self._controller = Controller(Policy(), most_requests=32)
        for resource in WATCHED:
            self._api.observers[resource].append(partial(self._changed, resource))
        for obj in setup(TEAMS, Quota(0, GPUS)):
            self._api.create(BY_KIND[obj["kind"]], obj)

    def submit(self):
        number = next(self._numbers)
        job = gpu_job(f"job-{number}", memory=1024 + number * self._all_differ, priority="low")
        job["metadata"]["namespace"], job["spec"]["suspend"] = TEAMS[number % len(TEAMS)], True
        self._api.create(JOB, job)
        self._settle()

    def finish(self):
        job = self._api.get(JOB, key := next(iter(self._running)))
        done = [condition("Complete", True, "Done", "", self._timeline.now)]
        self._api.put_status(JOB, key, job | {"status": {"succeeded": 1, "conditions": done}})
        self._settle()
        assert len(self._running) == GPUS, "no job took its place"

    def edit(self, resource, name, patch):
        self._api.patch(resource, ("", name), patch)
        self._settle()

    def cost(self, step, *arguments):
        seconds = self.seconds
        step(*arguments)
        return self.seconds - seconds

    def _changed(self, resource, key, _, new):
        self._events.append((resource, key, new))
        if resource is JOB and not (new["spec"]["suspend"] or new["status"].get("succeeded")):
            self._running[key] = None
        elif resource is JOB:
            self._running.pop(key, None)

    def _settle(self):
        self._timeline.now += 0.01
        controller, now = self._controller, self._timeline.now
        while self._events or controller.has_work():
            while self._events:
                self._timed(controller.observe, *self._events.popleft())
            for request in self._timed(controller.poll, now):
                self.requests += 1
                call = Call(request.method, request.resource, request.key, request.body)
                if isinstance(answer := serve(self._api, call), Problem):
                    self._timed(controller.failed, request, answer, now)
                else:
                    self._timed(controller.answered, request, answer)

    def _timed(self, method, *arguments):
        began = time.thread_time()
        answer = method(*arguments)
        took = time.thread_time() - began
        self.seconds, self.longest = self.seconds + took, max(self.longest, took)
        return answer


def measure(backlogs, all_differ):
    """For each backlog, its figures by name."""
    benches = {Bench(all_differ): Counter() for _ in backlogs}
    for bench, waiting in zip(benches, backlogs, strict=True):
        for _ in range(GPUS + waiting):
            bench.submit()
    for _ in range(STEPS):
        for bench, figures in benches.items():  # in turns, to meet the same load on the machine
            requests = bench.requests
            figures["a submission, ms"] += bench.cost(bench.submit) * 1e3 / STEPS
            figures["an end and an admission, ms"] += bench.cost(bench.finish) * 1e3 / STEPS
            figures["writes for each job"] += (bench.requests - requests) / STEPS
    for bench, figures in benches.items():
        bench.edit(CLUSTER_QUEUE, TEAMS[0], {"spec": {"stopPolicy": "Hold"}})
        bench.edit(WORKLOAD_PRIORITY_CLASS, "high", {"value": 2})
        figures["longest step, ms"] = bench.longest * 1e3
    return benches.values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waiting", type=int, default=50_000)
    parser.add_argument("--against", type=int, default=500)
    options = parser.parse_args()
    keep_pauses_short()
    for title, all_differ in (("Jobs of one shape", False), ("No two jobs alike", True)):
        small, large = measure((options.against, options.waiting), all_differ)
        print(f"{title}: CPU with {options.against:,} and with {options.waiting:,} waiting")
        for name, figure in small.items():
            print(f"  {name:<30}{figure:8.2f}{large[name]:8.2f}{large[name] / figure:7.2f}x")
        thaw()


if __name__ == "__main__":
    main()
