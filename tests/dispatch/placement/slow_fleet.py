"""A fleet whose jobs, once told to stop, go on running until the test lets them."""

from copy import deepcopy

from multikueue.dispatch.actions import Deactivate
from tests.dispatch.instant_fleet import setup
from tests.dispatch.placement.kept_fleet import KeptFleet
from tests.hub.builders import GPU


class SlowFleet(KeptFleet):
    """It fails the test if the hub is ever over a quota or a borrowing limit."""

    def __init__(self, workers, quota, **config):
        self.evicted = []
        self.stopping = {}
        """By a job's name, the request that its worker has yet to answer."""
        super().__init__(workers, quota, **config)
        tenants = (x for x in setup(self.teams, quota) if x["kind"] in ("ClusterQueue", "Cohort"))
        self.tenants = {each["metadata"]["name"]: each for each in tenants}

    def limit(self, tenant, **fields):
        """Edits its quota of GPUs."""
        obj = self.tenants[tenant] = deepcopy(self.tenants[tenant])
        obj["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0] |= fields
        self.configure(obj)

    def let_stop(self, name):
        super()._answer(self.stopping.pop(name))
        self.settle()

    def let_all_stop(self):
        while self.stopping:
            self.let_stop(next(iter(self.stopping)))

    def _answer(self, request):
        if isinstance(request, Deactivate):
            self.stopping[request.key[1]] = request
            self.evicted.append(request.key[1])
        else:
            super()._answer(request)

    def _tell(self, method, *arguments):
        answer = super()._tell(method, *arguments)
        for queue in self.dispatcher.world.graph.queues.values() if method == "settle" else ():
            accounts = (node.account(("gpus", GPU)) for node in queue.path())
            assert all(each.headroom() >= 0 for each in accounts if each.is_limit)
        return answer
