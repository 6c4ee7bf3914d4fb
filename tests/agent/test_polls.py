"""One poll of the real controller does a bounded amount of work. The API server is simulated."""

from collections import deque

from multikueue.admission.queueing.turns import Umpire
from multikueue.agent.core.controller import Controller
from multikueue.agent.core.parts import WATCHED
from multikueue.agent.core.policy import Policy
from multikueue.model.errors import Problem
from multikueue.model.resources import BY_KIND, COHORT, JOB
from multikueue.sim.timeline import Dice, Timeline
from multikueue.sim.worker.api import Api
from multikueue.sim.worker.rest import Call, serve
from tests.dispatch.instant_fleet import Quota, gpu_job, setup
from tests.support.counting import calls_of


def test_quota_for_hundreds_of_queues_is_given_out_over_several_polls(monkeypatch):
    teams, events = [f"team-{number}" for number in range(280)], deque()
    api, controller = Api(Timeline(Dice(1))), Controller(Policy(), most_requests=32)
    for kind in WATCHED:
        api.observers[kind].append(lambda key, _, new, kind=kind: events.append((kind, key, new)))
    tries = calls_of(monkeypatch, Umpire, "head")

    def tries_by_poll():
        counts = []
        while events or controller.has_work():
            while events:
                controller.observe(*events.popleft())
            tries.clear()
            requests = controller.poll(0.0)
            counts.append(len(tries))
            for request in requests:
                call = Call(request.method, request.resource, request.key, request.body)
                if isinstance(answer := serve(api, call), Problem):
                    controller.failed(request, answer, 0.0)
                else:
                    controller.answered(request, answer)
        return counts

    for obj in setup(teams, Quota(0, 0)):
        api.create(BY_KIND[obj["kind"]], obj)
    for team in teams:
        job = gpu_job("job")
        job["metadata"]["namespace"], job["spec"]["suspend"] = team, True
        api.create(JOB, job)
    tries_by_poll()
    [cohort] = (obj for obj in setup([], Quota(0, 300)) if obj["kind"] == "Cohort")
    api.patch(COHORT, ("", "cohort-0"), {"spec": cohort["spec"]})
    assert max(tries_by_poll()) <= 250
    assert not any(api.get(JOB, (team, "job"))["spec"]["suspend"] for team in teams)
