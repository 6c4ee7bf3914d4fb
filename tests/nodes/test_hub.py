"""What the hub makes of lent capacity, and of flavors that others manage. No server is needed."""

import pytest

from multikueue.agent.core.generated import objects
from multikueue.dispatch.attempts.setbacks import setback_of
from multikueue.dispatch.jobs.records import Cause
from multikueue.dispatch.onboarding.to_worker import bootstrap
from multikueue.dispatch.overview import top_of
from multikueue.model import labels
from multikueue.model.conditions import condition
from multikueue.model.hardware.colocation import RECLAIMED, STRANDED
from multikueue.model.objects import key_of
from multikueue.model.resources import BY_KIND, CLUSTER_QUEUE, COHORT, LOCAL_QUEUE, RESOURCE_FLAVOR
from tests.deploy.test_onboarding import SANDBOX, Fleet
from tests.dispatch.scripted_fleet import ScriptedFleet
from tests.hub.builders import GPU, group
from tests.nodes.in_memory_agent import node

OPTED_IN = {"tier": "batch"}
LENT = "multikueue-batch"
PIN = {labels.COLOCATION: "batch"}


def fleet_with(*flavors, others=1):
    """`lender` is listed last, and its queue borrows 4 lent CPUs from the generated Cohort."""
    names = [f"plain-{number}" for number in range(others)]
    fleet = ScriptedFleet(listed=[*names, "lender"], colocationProfiles=[{"labels": OPTED_IN}])

    def queue(quotas, **spec):
        spec |= {"namespaceSelector": {}, "resourceGroups": [group("cpu", quotas)]}
        return CLUSTER_QUEUE.manifest("team", spec=spec)

    fleet.configure(None, queue({"any": 1000}))
    for name in (*names, "lender"):
        fleet.add_worker(name, {"own": {}})
        fleet.configure(name, queue({"own": 100}))
    cohort = objects.cohort({(LENT, "cpu"): 4000})
    quotas = {name: 0 if name == LENT else 100 for name in flavors}
    for obj in (*objects.lent_flavors(), cohort, queue(quotas, cohortName=key_of(cohort)[1])):
        fleet.configure("lender", obj)
    return fleet


@pytest.mark.parametrize("others", [1, 6], ids=["few workers", "a shortlist"])
@pytest.mark.parametrize("flavors", [(LENT, "own"), ("own", LENT), (LENT,)])
def test_lent_capacity_is_the_cheapest_for_opted_in_jobs_alone(flavors, others):
    fleet = fleet_with(*flavors, others=others)
    assert fleet.submit(0, cpu=3).cluster == "plain-0"
    lent = fleet.submit(0, cpu=3, marks=OPTED_IN)
    assert (lent.cluster, lent.plan.pins["main"].wanted) == ("lender", PIN)
    assert fleet.submit(0, cpu=3, marks=OPTED_IN).cluster == "plain-0"


def test_a_job_that_is_not_opted_in_waits_beside_lent_capacity():
    assert fleet_with(LENT).submit(0, cpu=1, clusters="lender") is None


def test_a_job_that_selects_a_tier_is_not_sent_to_a_queue_that_lacks_it():
    assert fleet_with("own").submit(0, cpu=1, pod={"nodeSelector": PIN}) is None
    assert fleet_with(LENT, "own").submit(0, cpu=1, pod={"nodeSelector": PIN}).cluster == "lender"


def test_bootstrap_uses_the_flavors_that_aks_manages_and_makes_none():
    size = {"node.kubernetes.io/instance-type": "Standard_ND96asr_v4"}
    managed = [
        RESOURCE_FLAVOR.manifest(name, spec={"nodeLabels": marks})
        for name, marks in (("aks-a100", size), ("aks-cpu", {}))
    ]
    fleet = Fleet(SANDBOX.hub_objects)
    mirror = fleet.worker("aks", managed)
    made = bootstrap(fleet.world, mirror, [node("a", size, **{GPU: 8}), node("b")]).objects
    assert RESOURCE_FLAVOR not in {BY_KIND[obj["kind"]] for obj in made}
    fleet.apply("aks", made)
    quotas = mirror.graph.cohorts["multikueue"].quotas
    assert (quotas["aks-a100", GPU].nominal, quotas["aks-cpu", "cpu"].nominal) == (8, 100_000)
    assert mirror.graph.queues["vision"].flavors == ["aks-cpu", "aks-a100"]


def test_top_and_import_show_no_accelerators_for_a_flavor_of_cpu_nodes():
    flavors = objects.flavor("cpu", {}), objects.flavor("t4", {"accelerator": "t4"})
    amounts = {("cpu", "cpu"): 1000, ("t4", "cpu"): 1000, ("t4", GPU): 2}
    local = LOCAL_QUEUE.manifest("default", "default", spec={"clusterQueue": objects.QUEUE_NAME})
    fleet = Fleet()
    fleet.worker("w", [*flavors, objects.queue(amounts), local])
    (cluster,) = top_of(fleet.hub).clusters
    assert {(each.flavor, each.resource) for each in cluster.resources} == amounts.keys()
    fleet.import_all()
    assert sorted(fleet.world.graph.catalog.flavors) == ["general", "t4"]


@pytest.mark.parametrize("reason, cause", [(RECLAIMED, Cause.REVOKED), (STRANDED, Cause.REFUSED)])
def test_a_copy_that_loses_its_loan_is_given_up(reason, cause):
    workload = {"spec": {}, "status": {"conditions": [condition("Preempted", True, reason, "", 0)]}}
    assert setback_of(None, workload, {}).cause is cause


def test_bootstrap_does_not_take_lent_capacity_for_the_workers_own():
    fleet = Fleet(SANDBOX.hub_objects)
    mirror = fleet.worker("w", [*objects.lent_flavors(), objects.cohort({(LENT, "cpu"): 1})])
    made = bootstrap(fleet.world, mirror, [node("a")]).objects
    assert [key_of(obj)[1] for obj in made if obj["kind"] == COHORT.kind] == ["multikueue"]
