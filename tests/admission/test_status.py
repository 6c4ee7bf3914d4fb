from multikueue.admission.status import status_of, take_changed
from multikueue.model.decoding import decode
from multikueue.model.kueue.schema import TYPES
from tests.admission.builders import RESOURCES, World, cohort, flavor, group, local_queue, queue


def status(world, obj):
    resource = RESOURCES[obj["kind"]]
    found = status_of(world.backlog, resource, obj, world.tick())
    decode(obj | {"status": found}, TYPES[resource])
    return found


def changed(world):
    return {f"{resource.kind} {key[1]}" for resource, key in take_changed(world.backlog)}


def active(world, obj):
    (condition,) = status(world, obj)["conditions"]
    return condition["status"], condition["reason"]


def test_a_queue_reports_its_counts_and_its_usage_of_every_pair():
    cluster_queue, local = queue("a", [group(("gpu", "cpu"), h100=2, a100=1)], "all")
    world = World(cluster_queue, local, cohort("all", [group(h100=8)]))
    world.run("admitted", "a", 1)
    world.run("reserved", "a", 4)
    world.graph.mark_admitted("admitted")
    world.submit("parked", "a", 99)
    world.settle()
    for found in (status(world, cluster_queue), status(world, local)):
        counts = [found[f"{each}Workloads"] for each in ("pending", "reserving", "admitted")]
        assert counts == [1, 2, 1]
        assert [each["name"] for each in found["flavorsUsage"]] == ["h100", "a100"]
    assert status(world, cluster_queue)["flavorsReservation"][0]["resources"] == [
        {"name": "cpu", "total": "0", "borrowed": "0"},
        {"name": "gpu", "total": "5", "borrowed": "3"},
    ]
    assert status(world, local)["flavorsUsage"][0]["resources"][1] == {"name": "gpu", "total": "1"}


def test_a_status_that_has_not_changed_is_equal_although_time_has_passed():
    cluster_queue, _ = queue("a", 1)
    world = World(cluster_queue)
    first = status(world, cluster_queue)
    assert status(world, cluster_queue | {"status": first}) == first


def test_a_local_queue_is_active_only_while_it_and_its_cluster_queue_are():
    cluster_queue, local = queue("a", [group(l4=1)])
    world = World(local)
    world.submit("job", "a", 9)
    assert active(world, local) == ("False", "ClusterQueueDoesNotExist")
    world.apply(cluster_queue)
    assert active(world, local) == ("False", "ClusterQueueIsInactive")
    changed(world)
    world.apply(flavor("l4"))
    assert changed(world) == {"ClusterQueue a", "LocalQueue a"}
    assert active(world, local) == active(world, cluster_queue) == ("True", "Ready")
    world.apply(stopped := local_queue("a", "a", stopPolicy="Hold"))
    assert active(world, stopped) == ("False", "Stopped")
    assert [status(world, q)["pendingWorkloads"] for q in (stopped, cluster_queue)] == [0, 0]


def test_only_the_queues_that_a_workload_touches_are_reported_as_changed():
    world = World(queue("a", 1, "all"), queue("b", 1, "all"))
    changed(world)
    world.run("job", "a", 2)
    assert changed(world) == {"ClusterQueue a", "LocalQueue a"}
    assert changed(world) == set()


def test_shares_are_reported_and_follow_the_quota_of_others():
    weightless = cohort("lab", parent="org", fairSharing={"weight": 0})
    borrower = queue("a", 0, "lab", fairSharing={"weight": 2})
    world = World(weightless, borrower, queue("lender", 3, "org"), fair_sharing=True)
    world.run("job", "a", 1)
    assert status(world, borrower[0])["fairSharing"] == {"weightedShare": 167}
    assert status(world, weightless) == {"fairSharing": {"weightedShare": 2**63 - 1}}
    changed(world)
    world.apply(queue("lender", 4, "org"))
    assert "ClusterQueue a" in changed(world)
    assert status(world, borrower[0])["fairSharing"] == {"weightedShare": 125}
