"""What `bootstrap`, `import` and `check` make of a fleet's queues. No server is needed."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multikueue.admission.quota.graph import CONFIGURATION
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.onboarding.from_workers import imported
from multikueue.dispatch.onboarding.gaps import gaps
from multikueue.dispatch.onboarding.to_worker import bootstrap
from multikueue.dispatch.overview import top_of, tree_of
from multikueue.dispatch.policy import Policy
from multikueue.hub.workers.pool import cluster_for_flag
from multikueue.model import labels
from multikueue.model.errors import Problem
from multikueue.model.kueue.schema import TYPES
from multikueue.model.kueue_validation import validate
from multikueue.model.objects import key_of
from multikueue.model.resources import (
    BY_KIND,
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
    MULTIKUEUE_CLUSTER,
    NAMESPACE,
    PRIORITY_CLASS,
    RESOURCE_FLAVOR,
)
from multikueue.sandbox.fleet import sandbox_spec

GPU = "nvidia.com/gpu"
SANDBOX = sandbox_spec()
GPUS = {"onprem": {"a100-80gb": 16, "h100": 8}, "gke": {"h100": 16}, "aks": {"a100-40gb": 16}}


class Fleet:
    def __init__(self, hub_objects=()):
        self.hub = Dispatcher("hub", Policy(), now=lambda: 0, emit=lambda _: None)
        self.world = self.hub.world
        self.apply(None, hub_objects)

    def worker(self, name, objects=(), cluster_settings=""):
        cluster = cluster_for_flag(name, name)
        cluster["metadata"]["annotations"] = {labels.CLUSTER_SETTINGS: cluster_settings}
        self.hub.configure(MULTIKUEUE_CLUSTER, ("", name), cluster)
        self.hub.workers.found(name, name)
        self.apply(name, [NAMESPACE.manifest("default"), *objects])
        self.hub.workers.synced(name)
        return self.world.federation.workers[name].live

    def apply(self, worker, objects):
        for obj in objects:
            if (resource := BY_KIND[obj["kind"]]) in TYPES:
                validate(resource, obj)
            if worker and resource in CONFIGURATION:
                self.hub.workers.changed(worker, resource, key_of(obj), obj)
            elif resource in CONFIGURATION:
                self.hub.configure(resource, key_of(obj), obj)

    def import_all(self):
        self.apply(
            None, imported(self.world, self.world.federation.mirrors, everything=True).objects
        )

    def quota(self, resource):
        """The hub's, by flavor."""
        total = Counter()
        for tenant in tree_of(self.hub).tenants:
            total.update({q.flavor: q.nominal for q in tenant.quotas if q.resource == resource})
        return +total

    def capacity(self, resource):
        """The workers', by flavor."""
        total = Counter()
        for cluster in top_of(self.hub, for_admin=True).clusters:
            total.update(
                {c.flavor: c.capacity for c in cluster.resources if c.resource == resource}
            )
        return +total


def team(namespace, queue, gpus, *, cohort=None, local="default", flavor="gpus", **quota):
    resources = [{"name": GPU, "nominalQuota": gpus} | quota]
    groups = [{"coveredResources": [GPU], "flavors": [{"name": flavor, "resources": resources}]}]
    spec = {"namespaceSelector": {}, "resourceGroups": groups, "cohortName": cohort}
    node_labels = {"nvidia.com/gpu.product": "Tesla-T4" if flavor == "t4" else "NVIDIA-H100"}
    objects = [RESOURCE_FLAVOR.manifest(flavor, spec={"nodeLabels": node_labels})]
    objects.append(CLUSTER_QUEUE.manifest(queue, spec=spec))
    if namespace:
        objects.append(NAMESPACE.manifest(namespace))
        objects.append(LOCAL_QUEUE.manifest(local, namespace, spec={"clusterQueue": queue}))
    return objects


def nodes_of(cluster):
    return [node for pool in cluster.pools for node in pool.nodes(kubelet_port=1, now=0)]


def test_import_sums_the_sandboxs_accelerators_across_clouds():
    fleet = Fleet()
    mirrors = [fleet.worker(each.name, each.objects) for each in SANDBOX.clusters]
    fleet.import_all()

    assert fleet.quota(GPU) == {"h100": 24, "a100-80gb": 16, "a100-40gb": 16}
    assert fleet.quota("google.com/tpu") == {"tpu-v6e-2x4": 8}
    assert fleet.quota("cpu") == {"general": 3 * 4 * 32}
    assert imported(fleet.world, mirrors, everything=False).objects == ()
    assert [gaps(fleet.world, mirror) for mirror in mirrors] == [[], [], []]


def test_import_joins_the_queues_behind_one_local_queue_and_pools_what_others_lend():
    fleet = Fleet()
    fleet.worker("a", team("vision", "first", 8, cohort="all"))
    lender = team(None, "idle", 16, cohort="all", lendingLimit=2)
    theirs = [
        *team("vision", "second", 4, cohort="all", local="gpu"),
        *lender,
        *team(None, "own", 9),
    ]
    fleet.worker("b", theirs, "queueNames: {default: gpu}")
    fleet.import_all()

    nominal = {each.name: each.quotas[0].nominal for each in tree_of(fleet.hub).tenants}
    assert nominal == {"all": 2, "first": 12}
    assert list(fleet.world.graph.catalog.local_queues) == [("vision", "default")]


@pytest.mark.parametrize("cluster", SANDBOX.clusters, ids=list(GPUS))
def test_bootstrap_gives_an_empty_worker_what_its_nodes_have(cluster):
    fleet, nodes = Fleet(SANDBOX.hub_objects), nodes_of(cluster)
    mirror = fleet.worker("new")
    cordoned = nodes[-1] | {"spec": {"unschedulable": True}}
    fleet.apply("new", bootstrap(fleet.world, mirror, [*nodes, cordoned]).objects)

    assert fleet.capacity(GPU) == GPUS[cluster.name]
    assert gaps(fleet.world, mirror) == []
    assert bootstrap(fleet.world, mirror, nodes).objects == ()


@pytest.mark.parametrize(("cohort", "used"), [("all", "speech"), (None, "theirs")])
def test_bootstrap_lets_a_new_team_share_the_quota_that_is_there(cohort, used):
    fleet = Fleet(team("speech", "speech", 100))
    mirror = fleet.worker("old", team("vision", "theirs", 8, cohort=cohort))
    fleet.apply("old", bootstrap(fleet.world, mirror, ()).objects)

    queue = mirror.graph.route(("speech", "default"))
    assert (queue.name, queue.account(("gpus", GPU)).potential()) == (used, 8)
    assert fleet.capacity(GPU) == {"gpus": 8}


def test_bootstrap_uses_a_workers_names_for_classes_and_lets_none_evict_pods():
    fleet = Fleet([PRIORITY_CLASS.manifest("high", value=7)])
    mirror = fleet.worker("new", (), "priorityClassNames: {high: urgent}")
    wanted = PRIORITY_CLASS.manifest("urgent", value=7, preemptionPolicy="Never")
    assert bootstrap(fleet.world, mirror, ()).objects == (wanted,)


def test_bootstrap_says_when_there_is_nothing_to_give():
    fleet = Fleet(team("speech", "speech", 1))
    with pytest.raises(Problem, match="no quota to borrow and no usable node"):
        bootstrap(fleet.world, fleet.worker("empty"), ())


def test_check_sees_a_queue_of_other_hardware():
    fleet = Fleet(team("speech", "speech", 1))
    [finding] = gaps(fleet.world, fleet.worker("old", team("speech", "small", 8, flavor="t4")))
    assert finding.fault == "no flavor of ClusterQueue small matches one of the hub's speech"


QUEUES = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9)), min_size=1, max_size=3)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(QUEUES, min_size=1, max_size=3))
def test_import_and_bootstrap_count_each_gpu_once_and_leave_no_gap(workers):
    fleet, mirrors = Fleet(), []
    for number, queues in enumerate(workers):
        teams = (team(name, f"q{i}", gpus, cohort="all") for i, (name, gpus) in enumerate(queues))
        mirrors.append(fleet.worker(f"w{number}", [obj for each in teams for obj in each]))
    fleet.import_all()
    for mirror in mirrors:
        fleet.apply(mirror.name, bootstrap(fleet.world, mirror, ()).objects)
        assert gaps(fleet.world, mirror) == []

    total = sum(gpus for queues in workers for _, gpus in queues)
    assert fleet.quota(GPU).total() == fleet.capacity(GPU).total() == total
