"""One worker, put together."""

from multikueue.model.resources import NAMESPACE
from multikueue.sim.fleets import Flaw, WorkerPlan
from multikueue.sim.timeline import Process, Timeline
from multikueue.sim.worker.agent import Agent
from multikueue.sim.worker.api import Api
from multikueue.sim.worker.controllers import GarbageCollector, JobController
from multikueue.sim.worker.pods import Pods
from multikueue.sim.worker.provisioner import Provisioner


class Cluster:
    def __init__(self, timeline: Timeline, plan: WorkerPlan) -> None:
        self.name = plan.name
        self.flaw = plan.flaw
        self.api = Api(timeline)
        self.controllers, self.agent = Process(timeline), Process(timeline)
        system = self.api.create(NAMESPACE, {"metadata": {"name": "kube-system"}})
        self.id: str = system["metadata"]["uid"]
        for resource, obj in plan.setup:
            self.api.create(resource, obj)
        pods = Pods(timeline, self.api)
        JobController(self.controllers, self.api, pods)
        GarbageCollector(self.controllers, self.api, pods)
        if plan.flaw is not Flaw.NEVER_PROVISIONS:
            Provisioner(timeline, self.api)
        if plan.flaw is not Flaw.NEVER_ADMITS:
            Agent(self.agent, self.api)
